"""`malsieve features`"""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from malsieve.cli import console
from malsieve.cli.arguments import DaskOption, FileList, all_targets
from malsieve.core.errors import MalsieveError
from malsieve.core.files import write_atomically
from malsieve.core.report import Verdict
from malsieve.core.text import counted
from malsieve.engine.extract import Extracted, extract_sources
from malsieve.engine.inputs import find_sources, is_url
from malsieve.engine.source import Source
from malsieve.features.sets import FEATURE_SETS

app = console.command()

_MOST_NAMED = 10


@app.command(epilog="Example: malsieve features samples/ --set ember -o samples.parquet")
def features(
    out: Annotated[
        str,
        typer.Option(
            "--out",
            "-o",
            metavar="OUT",
            help="A Parquet file. With --dask, a URL or a final '/', a folder of parts: a rerun resumes.",
        ),
    ],
    paths: Annotated[list[str] | None, typer.Argument(help="Files, folders and URLs.")] = None,
    file_list: FileList = None,
    set_name: Annotated[
        str, typer.Option("--set", metavar="NAME", help=f"One of: {', '.join(FEATURE_SETS)}.")
    ] = "ember",
    message: Annotated[
        bool, typer.Option("--message", help="With --set android: write one app's input to a model, in 1 kB.")
    ] = False,
    model: Annotated[
        str, typer.Option(metavar="NAME", help="The model that the message is for.")
    ] = "android",
    jobs: console.JobsOption = None,
    dask: DaskOption = None,
    json: console.JsonFlag = False,
) -> None:
    """Write a table of features, a row for each file. Exits 2 where a file could not be read."""
    FEATURE_SETS.check(set_name)
    sources = find_sources(all_targets(paths, file_list))
    if Path(out).is_file() and any(Path(path).exists() and Path(out).samefile(path) for path in paths or ()):
        raise MalsieveError(f"{out} is one of the files to read. Give the output another name.")
    if Path(out).suffix.lower() in (".csv", ".tsv", ".json", ".jsonl"):
        raise MalsieveError(f"The table is written as Parquet. Name it {Path(out).stem}.parquet.")
    if message:
        _write_message(list(sources), set_name, model, Path(out), json)
        return
    if dask or is_url(out) or out.endswith("/"):
        outcomes = _write_parts(sources, set_name, out, jobs, dask, job=(paths, file_list))
    else:
        outcomes = _write_table(sources, set_name, Path(out), jobs)
    if json:
        console.say_json({"out": out} | {key: outcomes[key] for key in ("rows", "left_out", "unread")})
    else:
        console.say(f"Wrote {counted(outcomes['rows'], 'row')} to {out}.")
        for key, why in {"left_out": "that the set is not for", "unread": "that could not be read"}.items():
            if outcomes[key]:
                console.say(f"Left out {counted(outcomes[key], 'file')} {why}.")
    raise typer.Exit(Verdict.INCOMPLETE.exit_code if outcomes["unread"] else 0)


class _Outcomes(Counter[str]):
    def note(self, row: Extracted) -> dict[str, int]:
        outcome = "unread" if row.is_unread else "left_out" if row.problem else "rows"
        self[outcome] += 1
        if row.problem and self[outcome] <= _MOST_NAMED:
            console.warn(f"left out {row.path}: {row.problem}")
        return {outcome: 1}


def _write_table(sources: Iterable[Source], set_name: str, out: Path, jobs: int | None) -> Counter[str]:
    from malsieve.lab.data.feature_file import write_features

    itself = str(out.absolute())
    files = [source for source in sources if source.file != itself]
    outcomes = _Outcomes()

    def rows() -> Iterator[Extracted]:
        with console.progress_bar() as progress:
            for done, (_, row) in enumerate(extract_sources(files, set_name, jobs), 1):
                progress("Extracting", done, len(files))
                outcomes.note(row)
                yield row

    write_features(out, rows(), set_name)
    return outcomes


def _write_parts(
    sources: Iterable[Source], set_name: str, out: str, jobs: int | None, dask: str | None, job: object
) -> Counter[str]:
    from malsieve.engine.output.partitions import PartitionedJob, Parts
    from malsieve.lab.data.feature_file import stamp, write_features

    def encode(rows: Sequence[Extracted]) -> bytes:
        with tempfile.TemporaryDirectory(prefix="malsieve-") as folder:
            part = Path(folder, "part")
            return part.read_bytes() if write_features(part, rows, set_name) else b""

    parts = PartitionedJob(
        out, (set_name, job), str(stamp(set_name)), Parts("parquet", 4096, encode, _Outcomes().note)
    )
    with console.progress_bar() as progress:
        parts.run(sources, partial(extract_sources, set_name=set_name, jobs=jobs, dask=dask), progress)
    return parts.totals


def _write_message(sources: list[Source], set_name: str, model: str, out: Path, json: bool) -> None:
    from malsieve.detectors.android_message import compose

    if set_name != "android" or len(sources) != 1:
        raise MalsieveError("--message takes --set android and one app.")
    ((_, row),) = extract_sources(sources, set_name)
    if row.features is None:
        raise MalsieveError(f"{row.path}: {row.problem}.")
    write_atomically(out, content := compose(row.features, model))
    if json:
        console.say_json({"out": str(out), "bytes": len(content)})
    else:
        console.say(f"Wrote a message of {len(content)} bytes for the model {model} to {out}.")
