"""`malsieve label`"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.text import counted
from malsieve.store.home import default_home
from malsieve.store.labels import Answer, Labels

app = console.command()

_ANSWERS: dict[str, Answer] = {"malicious": "malicious", "clean": "clean"}


@app.command(epilog="Example: malsieve label inbox/invoice.exe malicious")
def label(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE|HASH... malicious|clean", help="Files, folders or hashes, then the answer."
        ),
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option("--csv", help="Take answers from the columns label, and sha256 or path.")
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="Show all labels.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Take back the labels of these files.")] = False,
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Say what files are. Scans obey that at once, and `adapt` teaches it to the models."""
    if [bool(words), bool(sheet), show].count(True) != 1 or (remove and not words):
        raise MalsieveError(
            "Give files or hashes and then malicious or clean; or --csv alone; or --list alone."
        )
    if show:
        _list(json)
    elif words and remove:
        _remove(words, json)
    else:
        _add(words or [], sheet, jobs, json)


def _add(words: list[str], sheet: Path | None, jobs: int | None, json: bool) -> None:
    from malsieve.lab.live import answers

    if sheet:
        given = answers.read_answers(sheet)
    elif len(words) > 1 and (answer := _ANSWERS.get(words[-1].lower())):
        given = [(target, answer) for target in words[:-1]]
    else:
        raise MalsieveError(
            "Name files or hashes, and end with malicious or clean; or give a sheet with --csv."
        )
    stored = answers.label(default_home(), given, jobs)
    if json:
        console.say_json({"labelled": stored})
    else:
        counts = Counter(stored.values())
        split = f"{counts['malicious']:,} malicious, {counts['clean']:,} clean"
        console.say(f"Labelled {counted(len(stored), 'file')}: {split}.")


def _remove(targets: list[str], json: bool) -> None:
    from malsieve.lab.models.clean_collection import forget_clean
    from malsieve.lab.models.known_files import hashes_of

    hashes = list(hashes_of(targets))
    removed = Labels(default_home()).remove(hashes)
    forget_clean(default_home(), hashes)
    if json:
        console.say_json({"removed": removed})
    else:
        console.say(f"Removed {counted(removed, 'label')}.")


def _list(json: bool) -> None:
    labels = Labels(default_home()).all()
    if json:
        console.say_json(
            [{"sha256": a.sha256, "label": a.answer, "path": a.name, "given": a.given} for a in labels]
        )
    elif labels:
        console.say_table(
            ("sha256", "label", "given", "path"), [(a.sha256, a.answer, a.given[:10], a.name) for a in labels]
        )
    else:
        console.say("There are no labels.")
