"""`malsieve gibberish`."""

import codecs
import io
import json
import math
import re
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, cast

import msgspec
import typer

from malsieve.cli import console
from malsieve.core.errors import MalsieveError
from malsieve.core.text import printable, valid_text
from malsieve.store.home import default_home
from malsieve.store.models import ModelStore

if TYPE_CHECKING:
    from malsieve.detectors.gibberish import Rater

app = console.command()

_BATCH_BYTES = 1 << 16  # larger ones are slower, as they leave the cache
_LONGEST_LINE = 1 << 24
_NEEDS_ESCAPE = re.compile(r"[^\0-~]+")
_VERDICTS = ("clean    ", "gibberish")
_HEADER = "verdict    score  authenticity  worst window  malice  broken rules  text"


@app.command(epilog='Example: malsieve gibberish xkqjzvwp.com "Visit Reykjavik"')
def gibberish(
    texts: Annotated[
        list[str] | None,
        typer.Argument(metavar="TEXT...", help="Lines or names. With none, or -, each line of stdin."),
    ] = None,
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="A model of the method bigram.")
    ] = "gibberish",
    details: Annotated[bool, typer.Option("--details", help="Also show the figures from pairs.")] = False,
    as_json: console.JsonFlag = False,
) -> None:
    """Rate how much lines of text or domain names look like random characters.

    Gibberish is a clue, never a verdict on a file, so the exit code is 0 either way.
    """
    from malsieve.detectors.gibberish import Rater

    if not texts and sys.stdin.isatty():
        raise MalsieveError("Give some text, or pipe lines in. See --help.")
    rater = Rater(ModelStore(default_home()).find(model))
    batches = [list(map(valid_text, texts))] if texts and texts != ["-"] else _lines_of_stdin()
    if details and not as_json:
        console.say(_HEADER, bold=True)
    render = _as_json if as_json else _in_detail if details else _in_brief
    for batch in batches:
        lines = render(rater, batch)
        console.say_line(console.encodable(lines))


def _lines_of_stdin() -> Iterator[list[str]]:
    """In batches, each as soon as it has arrived."""
    stdin = cast(io.BufferedReader, sys.stdin.buffer)
    decoder = codecs.getincrementaldecoder(json.detect_encoding(stdin.peek(4)))("replace")
    newlines, rest = io.IncrementalNewlineDecoder(decoder, translate=True), ""
    while chunk := stdin.read1(_BATCH_BYTES):
        *lines, rest = (rest + newlines.decode(chunk)).split("\n")
        if len(rest) > _LONGEST_LINE:
            raise MalsieveError(f"A line is longer than {_LONGEST_LINE:,} characters. Is this text?")
        if lines:
            yield lines
    if rest := rest + newlines.decode(b"", final=True):
        yield [rest.removesuffix("\n")]


def _in_brief(rater: "Rater", texts: list[str]) -> str:
    import numpy as np

    from malsieve.learn.text.characters import Characters

    flags, scores = rater.scores(Characters.of(texts))
    # There are few ways to start a line, and looking one up is far quicker than formatting it.
    shown = [f"{step / 100:5.2f}" for step in range(101)] + ["    -"]
    starts = np.array([[f"{verdict}  {score}  " for score in shown] for verdict in _VERDICTS], object)
    steps = np.nan_to_num(np.rint(scores * 100), nan=-1).astype(int)
    safe = texts if "".join(texts).isprintable() else list(map(printable, texts))
    return "\n".join(map(str.__add__, starts[flags.astype(int), steps].tolist(), safe))


def _in_detail(rater: "Rater", texts: list[str]) -> str:
    return "\n".join(
        f"{_VERDICTS[each.gibberish]}  {_figure(each.score, 5, 2)}  {_figure(each.authenticity, 12, 0)}  "
        f"{_figure(each.worst_window, 12, 0)}  {_figure(each.malice, 6, 2)}  {each.broken_rules:12}  "
        f"{printable(each.text)}"
        for each in rater.in_full(texts)
    )


def _figure(value: float, width: int, places: int) -> str:
    return "-".rjust(width) if math.isnan(value) else f"{value:{width},.{places}f}"


def _as_json(rater: "Rater", texts: list[str]) -> str:
    lines = msgspec.json.Encoder().encode_lines(rater.in_full(texts)).decode().removesuffix("\n")
    if lines.isascii() and "\x7f" not in lines:
        return lines
    return _NEEDS_ESCAPE.sub(lambda found: json.dumps(found[0])[1:-1], lines)
