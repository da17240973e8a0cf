"""`malsieve rules`"""

from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.text import counted
from malsieve.store.home import default_home
from malsieve.store.signatures.sources import SourceLevel
from malsieve.store.signatures.stored import RuleStore, StoredRules

app = console.group(
    "Keep YARA rules and hash lists in the store, for every scan to use.", "malsieve rules add my-rules/"
)

_SHOWN = ("name", "rules", "hashes", "level", "added", "origin")


@app.command(epilog="Example: malsieve rules add signature-base/yara --name signature-base")
def add(
    paths: Annotated[list[Path], typer.Argument(help="Files or folders of rules and hash lists.")],
    name: Annotated[
        str | None, typer.Option(help="Its name in the store.", show_default="the file's")
    ] = None,
    level: Annotated[
        SourceLevel, typer.Option(help="What a match is: by each rule's marks, a hint, or a threat.")
    ] = SourceLevel.AUTO,
    json: console.JsonFlag = False,
) -> None:
    """Copy rules into the store. Adding the same path again updates them."""
    if name and len(paths) > 1:
        raise MalsieveError("--name takes one path at a time.")
    store = RuleStore(default_home())
    for path in paths:
        stored = store.add(path, level, name)
        if json:
            console.say_json(_facts(stored))
        else:
            console.say(
                f"Added {stored.name}: {counted(stored.rules, 'YARA rule')}, {stored.hashes:,} hashes."
            )


@app.command("list", epilog="Example: malsieve rules list --json")
def list_rules(json: console.JsonFlag = False) -> None:
    """Show the stored rules."""
    stored = [_facts(rules) for rules in RuleStore(default_home()).all()]
    if json:
        console.say_json(stored)
    elif stored:
        console.say_table(_SHOWN, [list(facts.values()) for facts in stored])
    else:
        console.say("No rules are stored. Add some with `malsieve rules add PATH`.")


@app.command(epilog="Example: malsieve rules remove signature-base")
def remove(
    names: Annotated[list[str], typer.Argument(help="Names, as `rules list` shows them.")],
    json: console.JsonFlag = False,
) -> None:
    """Delete rules from the store."""
    for name in names:
        RuleStore(default_home()).remove(name)
        if json:
            console.say_json({"removed": name})
        else:
            console.say(f"Removed {name}.")


def _facts(stored: StoredRules) -> dict[str, object]:
    return {key: getattr(stored, key) for key in _SHOWN}
