"""What lies at a path or a URL, and the features of the files there."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

import pyarrow as pa

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress
from malsieve.core.text import listing, valid_text
from malsieve.engine.extract import Extracted
from malsieve.engine.inputs import file_system, find_sources, is_url, listed_in
from malsieve.engine.source import Source
from malsieve.lab.data.extraction import extract_resumably
from malsieve.lab.data.feature_file import feature_batches

log = logging.getLogger(__name__)

_SHEET = "labels.csv"
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_TABLES = (".parquet", ".jsonl", ".ndjson", ".csv", ".tsv")


@dataclass(frozen=True)
class Place:
    """One DATA argument. It has `tables` or `files`."""

    name: str
    tables: Sequence[Source] = ()
    files: Sequence[Source] = ()
    sheets: Sequence[Source] = ()
    root: str | None = None  # how the files' paths start


def look_at(target: str) -> Place:
    """A folder that holds nothing but tables stands for them."""
    if is_url(target):
        system, path = file_system(target)
        root, name = system.unstrip_protocol(path), PureWindowsPath(path).name
    elif target and Path(target).exists():
        root, name = valid_text(target), valid_text(Path(target).resolve().name)
    else:
        raise MalsieveError(f"There is no file or folder '{target}'.")
    depth = len(PureWindowsPath(root).parts)
    found = {PureWindowsPath(source.path).parts[depth:]: source for source in _sources([target])}
    if () in found:
        return Place(name, tables=[found[()]])
    if ("_job.json",) in found and ("_SUCCESS",) not in found:
        raise MalsieveError(f"The job that writes {target} has not finished. Run `malsieve features` again.")
    sheets = [found.pop(parts) for parts in list(found) if "/".join(parts).casefold() == _SHEET]
    kept = {parts: source for parts, source in found.items() if not any(map(_is_clutter, parts))}
    if not kept:
        raise MalsieveError(f"{target} holds no files.")
    tables = [source for parts, source in kept.items() if not parts[-1].startswith("_")]
    if tables and all(source.path.lower().removesuffix(".gz").endswith(_TABLES) for source in tables):
        return Place(name, tables=tables, sheets=sheets)
    return Place(name, files=list(kept.values()), sheets=sheets, root=root)


def look_at_list(file_list: str) -> Place:
    return Place(valid_text(Path(file_list).name), files=_sources(list(listed_in(file_list))))


def _sources(targets: Sequence[str]) -> list[Source]:
    skipped: list[str] = []
    sources = list(find_sources(targets, on_skip=lambda path, _: skipped.append(path)))
    if skipped:
        log.warning("Skipping links and special files: %s.", listing(skipped))
    if unlisted := [f"{source.path} ({source.problem})" for source in sources if source.problem]:
        raise MalsieveError(f"Cannot read {listing(unlisted)}.")
    return sources


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in _CLUTTER


@contextmanager
def on_disk(source: Source) -> Iterator[Path]:
    if source.url is None:
        yield Path(source.path if Path(source.path).exists() else str(source.file))
        return
    system, path = file_system(source.url)
    with TemporaryDirectory(prefix="malsieve-") as folder:
        copy = Path(folder, PureWindowsPath(path).name)
        system.get_file(path, str(copy))
        yield copy


def read_files(
    place: Place, set_name: str, jobs: int | None, dask: str | None, progress: Progress
) -> pa.Table:
    """A row for each file that has features, in order."""
    problems = []

    def watched() -> Iterator[Extracted]:
        for done, row in enumerate(extract_resumably(place.files, set_name, jobs, dask), 1):
            progress("Extracting features", done, len(place.files))
            if row.problem:
                problems.append(f"{row.path} ({row.problem})")
            yield row

    batches = list(feature_batches(watched()))
    if not batches:
        raise MalsieveError(f"No file in {place.name} has '{set_name}' features: {listing(problems, 3)}.")
    if problems:
        log.warning("Leaving out files without features (%d): %s.", len(problems), listing(problems, 3))
    return pa.concat_tables(batches, promote_options="default")
