"""`malsieve adapt`"""

from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import WatchedModel
from malsieve.core.errors import MalsieveError
from malsieve.store.home import default_home

app = console.command()

_HEADLINES = {
    "live": "{model}: the candidate is live, as {version}. To undo: malsieve models rollback {model}",
    "passed": "{model}: the candidate would go live. Nothing was changed.",
    "refused": "{model}: the candidate was refused.",
    "waiting": "{model}: nothing was changed.",
}


@app.command(epilog="Example: malsieve adapt ember-pe --dry-run")
def adapt(
    model: WatchedModel = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Test the candidate, and change nothing.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Go live whatever the tests say.")] = False,
    json: console.JsonFlag = False,
) -> None:
    """Learn a correction from your labels. It goes live if no worse on them and on known clean files."""
    from malsieve.lab.live import adapt as adapting

    with console.progress_bar() as progress:
        results = adapting.adapt(default_home(), model, force, dry_run, progress)
    if json:
        console.say_json({"models": results})
    else:
        for result in results:
            console.say(_HEADLINES[result.outcome].format(model=result.model, version=result.version))
            console.say(f"  {result.detail}")
    if refused := [result.model for result in results if result.outcome == "refused"]:
        raise MalsieveError(
            f"{', '.join(refused)} stays as it was. Check the labels, add more, or give --force."
        )
