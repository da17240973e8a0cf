"""All that the commands print passes through here, so that no control character reaches a terminal."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from malsieve.core.documents import encode_json
from malsieve.core.progress import Progress, silent
from malsieve.core.text import printable

if TYPE_CHECKING:
    from malsieve.lab.wording import Sheet

JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", "-j", min=1, metavar="N", help="Worker processes.", show_default="one per core"),
]


def command() -> typer.Typer:
    """The `app` of a command module."""
    return typer.Typer(add_completion=False)


def group(help: str, example: str) -> typer.Typer:
    """The `app` of a command module that has subcommands."""
    return typer.Typer(help=help, epilog=f"Example: {example}", add_completion=False, no_args_is_help=True)


def say(line: str = "", **style: Any) -> None:
    """One line on stdout, styled as by `typer.secho`."""
    typer.secho(encodable(printable(line)), **style)


def warn(line: str) -> None:
    """One line on stderr."""
    typer.echo(encodable(printable(line)), err=True)


def say_line(line: str) -> None:
    """One line that is known to be printable ASCII, such as `Report.to_json` gives."""
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


def say_json(document: object) -> None:
    """One line of JSON on stdout. NaN becomes null."""
    say_line(json.dumps(json.loads(encode_json(document))))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([printable(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        say("  ".join(map(str.ljust, row, widths)).rstrip(), bold=number == 0 or None)


def say_sheet(sheet: "Sheet") -> None:
    say_table(sheet.header, sheet.rows)


@contextmanager
def progress_bar(unless: bool = False) -> Iterator[Progress]:
    """Shows the stage in hand on stderr, where that is a terminal."""
    if unless or not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.MofNCompleteColumn(),
        rich.TimeElapsedColumn(),
    )
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=printable(stage), completed=done, total=total
        )


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(f"{record.levelname.lower()}: {record.getMessage()}")


def encodable(text: str) -> str:
    """With an escape for each character that stdout's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    return text if text.isascii() else text.encode(encoding, "backslashreplace").decode(encoding)
