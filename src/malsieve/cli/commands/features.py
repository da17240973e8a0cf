"""`malsieve features`"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console
from malsieve.cli.findings import counted
from malsieve.core.errors import MalsieveError
from malsieve.core.report import Verdict
from malsieve.features.sets import FEATURE_SETS

if TYPE_CHECKING:
    from malsieve.engine.extract import Extracted

app = console.command()

_MOST_NAMED = 10


@app.command(epilog="Example: malsieve features samples/ --set ember -o samples.parquet")
def features(
    paths: Annotated[list[str], typer.Argument(help="Files and folders.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The Parquet file, or the message, to write.")],
    set_name: Annotated[str, typer.Option("--set", help=f"One of: {', '.join(FEATURE_SETS)}.")] = "ember",
    message: Annotated[
        bool, typer.Option("--message", help="With --set android: write one app's input to a model, in 1 kB.")
    ] = False,
    model: Annotated[str, typer.Option(help="The model that the message is for.")] = "android",
    jobs: console.JobsOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Write a table of features, a row for each file. Exits 2 where a file could not be read."""
    from malsieve.engine.walk import walk
    from malsieve.lab.extraction import extract_resumably
    from malsieve.lab.feature_file import write_features

    FEATURE_SETS.check(set_name)
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in paths):
        raise MalsieveError(f"{out} is one of the files to read. Give the output another name.")
    if message:
        _write_message(paths, set_name, model, out, json)
        return
    sources = [source for source in walk(paths) if source.file != str(out.absolute())]
    left_out: list[Extracted] = []
    with console.progress_bar() as progress:

        def watched(rows: Iterable["Extracted"]) -> Iterator["Extracted"]:
            for done, row in enumerate(rows, 1):
                progress("Extracting", done, len(sources))
                if row.problem:
                    left_out.append(row)
                yield row

        written = write_features(out, watched(extract_resumably(sources, set_name, jobs)), set_name)
    _report(out, written, sorted(left_out, key=lambda row: not row.is_unread), json)
    if any(row.is_unread for row in left_out):
        raise typer.Exit(Verdict.INCOMPLETE.exit_code)


def _report(out: Path, written: int, left_out: list["Extracted"], json: bool) -> None:
    if json:
        reasons = [{"path": row.path, "reason": row.problem} for row in left_out]
        console.say_json({"out": str(out), "rows": written, "left_out": reasons})
        return
    for row in left_out[:_MOST_NAMED]:
        console.warn(f"left out {row.path}: {row.problem}")
    rest = f"; left out {counted(len(left_out), 'file')}" if left_out else ""
    console.say(f"Wrote {counted(written, 'row')} to {out}{rest}.")


def _write_message(paths: list[str], set_name: str, model: str, out: Path, json: bool) -> None:
    from malsieve.core.files import write_atomically
    from malsieve.detectors.android_message import compose
    from malsieve.engine.extract import extract

    if set_name != "android" or len(paths) > 1 or Path(paths[0]).is_dir():
        raise MalsieveError("--message takes --set android and one app.")
    (app_features,) = extract(paths, set_name)
    if app_features.features is None:
        raise MalsieveError(f"{app_features.path}: {app_features.problem}.")
    write_atomically(out, content := compose(app_features.features, model))
    if json:
        console.say_json({"out": str(out), "bytes": len(content)})
    else:
        console.say(f"Wrote a message of {len(content)} bytes for the model {model} to {out}.")
