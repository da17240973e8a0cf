"""`malsieve allow`"""

from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.text import counted
from malsieve.lab.models.known_files import hashes_of, is_hash
from malsieve.store.home import default_home
from malsieve.store.labels import Labels

app = console.command()


@app.command(epilog="Example: malsieve allow build/installer.exe")
def allow(
    files: Annotated[list[str] | None, typer.Argument(help="Files, folders or SHA-256 hashes.")] = None,
    show: Annotated[bool, typer.Option("--list", help="Show what is allowed.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Stop allowing these files.")] = False,
    json: console.JsonFlag = False,
) -> None:
    """Mark files as known clean, by content. That beats every layer, for their members too."""
    if show == bool(files) or (show and remove):
        raise MalsieveError("Name some files, or give --list alone.")
    if show:
        _list(json)
        return
    names = hashes_of(files or [])
    (_remove if remove else _add)(names, files or [])
    if json:
        console.say_json({"removed" if remove else "allowed": list(names)})
    else:
        console.say(f"{'No longer allowed:' if remove else 'Allowed'} {counted(len(names), 'file')}.")


def _add(names: dict[str, str], files: list[str]) -> None:
    from malsieve.lab.models.clean_collection import remember_clean

    Labels(default_home()).set((sha256, "clean", name) for sha256, name in names.items())
    remember_clean(default_home(), [file for file in files if not is_hash(file)])


def _remove(names: dict[str, str], files: list[str]) -> None:
    from malsieve.lab.models.clean_collection import forget_clean

    labels = Labels(default_home())
    for sha256 in list(names):
        if not (label := labels.get(sha256)) or label.answer != "clean":
            console.warn(f"warning: {names.pop(sha256) or sha256} was not allowed")
    labels.remove(names)
    forget_clean(default_home(), list(names))


def _list(json: bool) -> None:
    allowed = [label for label in Labels(default_home()).all() if label.answer == "clean"]
    if json:
        console.say_json([{"sha256": a.sha256, "path": a.name, "allowed": a.given} for a in allowed])
    elif allowed:
        console.say_table(("sha256", "allowed", "path"), [(a.sha256, a.given[:10], a.name) for a in allowed])
    else:
        console.say("Nothing is allowed.")
