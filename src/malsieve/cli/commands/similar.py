"""`malsieve similar`"""

from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import local_path, refuse_to_overwrite
from malsieve.core.errors import MalsieveError

app = console.command()


@app.command(epilog="Example: malsieve similar original.exe suspect.exe --html dots.html")
def similar(
    a: Annotated[
        Path, typer.Argument(dir_okay=False, exists=True, help="A program, or a list of mnemonics.")
    ],
    b: Annotated[
        Path, typer.Argument(dir_okay=False, exists=True, help="The one that may be derived from A.")
    ],
    unrelated: Annotated[
        list[Path] | None,
        typer.Option(exists=True, help="Programs, or a folder of them, to rank B among. May be repeated."),
    ] = None,
    emulate: Annotated[
        bool, typer.Option("--emulate", help="Drop instructions with no effect first.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(parser=local_path, metavar="FILE", help="Write a page with the dot plot.")
    ] = None,
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Say how much code two programs share, and whether B looks derived from A."""
    from malsieve.engine.extract import extract
    from malsieve.lab import kinship

    refuse_to_overwrite([a, b, *(unrelated or [])], [html] if html else [])
    set_name = "opcodes-emulated" if emulate else "opcodes"
    pair = [*extract([a, b], set_name, jobs=1)]
    for file in pair:
        if file.problem:
            raise MalsieveError(f"{file.path} cannot be compared: {file.problem}.")
    ours = {file.sha256 for file in pair}
    others = [file for file in extract(unrelated or [], set_name, jobs) if file.sha256 not in ours]
    opcodes = [file.features.sequence for file in pair + others if file.features and file.features.sequence]
    if unrelated and len(opcodes) == len(pair):
        raise MalsieveError("--unrelated names no other file with readable code.")
    result = kinship.compare(pair[0].path, pair[1].path, opcodes)
    if html:
        kinship.write_kinship_page(html, result, opcodes)
    if json:
        console.say_json(result)
    else:
        for name, words in kinship.in_words(result):
            console.say(f"{name}: {words}")
