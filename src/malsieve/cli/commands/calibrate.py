"""`malsieve calibrate`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import local_path, parse_rate
from malsieve.core.errors import MalsieveError
from malsieve.store.home import default_home
from malsieve.store.models import Located, ModelStore

if TYPE_CHECKING:
    from malsieve.lab.models.calibration import Refit
    from malsieve.learn.model import Model

app = console.command()

_MOST_LISTED = 20


@app.command(epilog="Example: malsieve calibrate ember-pe --clean our-builds/ --fpr 0.1%")
def calibrate(
    model: Annotated[str, typer.Argument(help="A model's folder or name.")],
    clean: Annotated[
        list[Path], typer.Option(exists=True, metavar="DIR", help="Software known to be clean.")
    ],
    fpr: Annotated[
        float | None,
        typer.Option(
            parser=parse_rate, metavar="RATE", help="The share of it to flag.", show_default="the model's"
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "-o", parser=local_path, metavar="MODEL", help="Write a new model folder instead."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Go live even where the gate refuses.")] = False,
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Fit a model's thresholds to your own clean software. A named model gets a new version."""
    from malsieve.lab.models import calibration
    from malsieve.learn.thresholds import STRICT_RATE

    home = default_home()
    located = ModelStore(home).find(model)
    loaded = located.load()
    rate = fpr or (loaded.manifest.alarm.rate if loaded.manifest.alarm else STRICT_RATE)
    with console.progress_bar() as progress:
        result = calibration.calibrate(
            home, located.name, loaded, clean, rate, jobs, progress, keep=not dry_run
        )
    if not json:
        _say_changes(result)
    saved = None if dry_run else _save(home, located, result.model, out, force)
    if json:
        console.say_json({"model": str(located), "saved": saved, "files": result.files, **result.changes})
    else:
        console.say(f"Saved as {saved}." if saved else "Nothing was changed.")


def _save(home: Path, located: Located, model: "Model", out: Path | None, force: bool) -> str:
    from malsieve.core.files import write_atomically
    from malsieve.lab.models.gate import go_live
    from malsieve.learn.manifest import MANIFEST

    if out:
        model.save(out)
        return str(out)
    if located.number is None and not located.is_shipped:
        if located.folder.is_relative_to(home.resolve() / "models"):
            raise MalsieveError("Stored versions never change. Give the model's name, and not its folder.")
        write_atomically(located.folder / MANIFEST, model.manifest.to_json())
        return str(located)
    store = ModelStore(home)
    version = store.add(located.name, model, model.manifest.notes[-1])
    if located.name in store.live():
        go_live(home, version, force)
    return str(version)


def _say_changes(result: "Refit") -> None:
    from malsieve.lab.wording import percent

    rows = []
    for level, change in result.changes.items():
        before, after = change.before, change.after
        interval = "" if after == before or not after.interval else " to ".join(map(percent, after.interval))
        scores = ("none" if before is None else f"{before.score:.4f}", f"{after.score:.4f}")
        rows.append((level, *scores, len(change.flagged_before), len(change.flagged_after), interval))
    console.say(f"Scored {result.files:,} clean files.")
    console.say_table(("threshold", "before", "after", "passed before", "pass now", "rate (95%)"), rows)
    change = result.changes["loose" if result.model.manifest.alone == "loose" else "strict"]
    before_files, after_files = set(change.flagged_before), set(change.flagged_after)
    for heading, files in (("No longer", before_files - after_files), ("Newly", after_files - before_files)):
        for file in sorted(files)[:_MOST_LISTED]:
            console.say(f"{heading} flagged: {file}")
        if len(files) > _MOST_LISTED:
            console.say(f"{heading} flagged: {len(files) - _MOST_LISTED:,} more, which --json lists")
    if change.before and change.after.score > change.before.score:
        lost = f"{change.before.score:.4f} to {change.after.score:.4f}"
        console.say(f"Malware that scores from {lost} is no longer flagged by this model alone.")
