"""`malsieve quarantine`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.text import valid_text
from malsieve.store import quarantine
from malsieve.store.home import default_home
from malsieve.store.quarantine import Entry, Quarantine

app = console.group("See and give back the files that `scan --quarantine` moved.", "malsieve quarantine list")

Folder = Annotated[
    Path | None,
    typer.Option("--dir", "--quarantine", help="The quarantine folder.", show_default="all that scans used"),
]
_SHORTEST_PREFIX = 6


@app.command("list", epilog="Example: malsieve quarantine list --json")
def list_entries(
    named: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="The same as --dir.")] = None,
    folder: Folder = None,
    json: console.JsonFlag = False,
) -> None:
    """Show what is in quarantine."""
    entries = sorted(_entries(named or folder).values(), key=lambda entry: entry.quarantined)
    if json:
        keys = ("id", "path", "sha256", "mode", "quarantined", "report")
        console.say_json([{key: getattr(entry, key) for key in keys} for entry in entries])
    elif entries:
        console.say_table(("id", "quarantined", "path"), [(e.id, e.quarantined, e.path) for e in entries])
    else:
        console.say("Nothing is in quarantine.")


@app.command(epilog="Example: malsieve quarantine restore 3f9c2a7be041")
def restore(
    names: Annotated[
        list[str] | None, typer.Argument(help="Ids, SHA-256 hashes or the files' old paths.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Restore every file.")] = False,
    to: Annotated[Path | None, typer.Option(help="Restore one file to this path instead.")] = None,
    folder: Folder = None,
    json: console.JsonFlag = False,
) -> None:
    """Put files back, with the same bytes, mode and path. No existing file is replaced."""
    entries = _entries(folder)
    if bool(names) == everything:
        raise MalsieveError("Name the files to restore, or give --all.")
    chosen = list(entries) if everything else [r for name in names or () for r in _named(name, entries)]
    if to and len(chosen) > 1:
        raise MalsieveError("--to takes one file: name it by its id.")
    failures = 0
    for record in dict.fromkeys(chosen):
        try:
            path = valid_text(str(quarantine.restore(record, to)))
        except (OSError, MalsieveError) as error:
            console.warn(f"error: {error}")
            failures += 1
            continue
        if json:
            console.say_json({"id": record.stem, "path": path})
        else:
            console.say(f"Restored {path}")
    if failures:
        raise MalsieveError(f"{failures} of the files stayed in quarantine.")


def _entries(folder: Path | None) -> dict[Path, Entry]:
    if folder and not folder.is_dir():
        raise MalsieveError(f"{folder}: no such quarantine folder.")
    entries = {}
    for vault in [Quarantine(folder)] if folder else quarantine.known_quarantines(default_home()):
        for record in vault.entries():
            try:
                entries[record] = quarantine.read_entry(record)
            except MalsieveError as error:  # one bad entry must not lock up the others
                console.warn(f"warning: {error}")
    return entries


def _named(name: str, entries: dict[Path, Entry]) -> list[Path]:
    path = os.fsencode(Path(name).resolve())
    found = [
        record
        for record, entry in entries.items()
        if entry.path_bytes == path
        or (
            len(name) >= _SHORTEST_PREFIX
            and any(key.startswith(name.lower()) for key in (entry.id, entry.sha256))
        )
    ]
    if not found:
        raise MalsieveError(f"Nothing in quarantine is named '{name}'. See `malsieve quarantine list`.")
    return found
