"""Features from a folder of files. Finished batches are kept, so that an interrupted run resumes."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from malsieve.core.errors import MalsieveError
from malsieve.core.files import replacing
from malsieve.core.progress import Progress
from malsieve.engine.extract import Extracted, extract
from malsieve.engine.source import Source
from malsieve.engine.walk import walk
from malsieve.lab.feature_file import feature_table, stamp
from malsieve.lab.sources.columns import listing
from malsieve.store.home import default_home

log = logging.getLogger(__name__)

SHEET = "labels.csv"
"""A folder's own label sheet."""

_CLUTTER = (SHEET, "thumbs.db", "desktop.ini", "__macosx")
_BATCH_FILES = 128
_STATE = "file state"


def list_files(folder: Path) -> list[Source]:
    """Every file under a folder, except hidden ones and what file managers leave behind."""
    skipped: list[str] = []
    files = list(
        walk(
            [folder],
            on_skip=lambda path, _: skipped.append(path),
            excludes=lambda entry: entry.name.startswith(".") or entry.name.casefold() in _CLUTTER,
        )
    )
    if skipped:
        log.warning("Skipping links and special files: %s.", listing(skipped))
    if unlisted := [f"{file.path} ({file.problem})" for file in files if file.file is None]:
        raise MalsieveError(f"Cannot read {listing(unlisted)}.")
    if not files:
        raise MalsieveError(f"{folder} holds no files.")
    return files


def read_files(
    folder: Path, files: Sequence[Source], set_name: str, jobs: int | None, progress: Progress
) -> pa.Table:
    """A row for each file that has features, in order."""
    key = hashlib.sha256(repr((os.fsencode(folder.resolve()), stamp(set_name))).encode()).hexdigest()
    cache = default_home() / "cache" / "features" / key[:32]
    states = {_state(file): file for file in files}
    batches = list(_kept_batches(cache, set(states)))
    done = {state for batch in batches for state in batch[_STATE].to_pylist()}
    waiting = {state: str(file.file) for state, file in states.items() if state not in done}

    problems = []
    rows: dict[str, Extracted] = {}
    extracted = extract(waiting.values(), set_name, jobs) if waiting else ()
    for count, (state, row) in enumerate(zip(waiting, extracted, strict=True), 1):
        progress("Extracting features", len(done) + count, len(files))
        if row.features is None:
            problems.append(f"{states[state].path} ({row.problem})")
        else:
            rows[state] = row
        if rows and (len(rows) == _BATCH_FILES or count == len(waiting)):
            batches.append(feature_table(list(rows.values())).append_column(_STATE, pa.array(rows)))
            _keep(cache, batches[-1])
            rows.clear()

    if not batches:
        raise MalsieveError(f"No file in {folder} has '{set_name}' features: {listing(problems, 3)}.")
    if problems:
        log.warning("Leaving out %d files without features: %s.", len(problems), listing(problems, 3))
    return _in_order(pa.concat_tables(batches, promote_options="default"), states)


def _state(file: Source) -> str:
    """Changes whenever the file may have."""
    status = Path(str(file.file)).stat()
    return f"{file.file!a} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _keep(cache: Path, batch: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with (
        replacing(cache / f"{secrets.token_hex(8)}.arrow") as scratch,
        scratch.open("wb") as file,
        pa.ipc.new_stream(file, batch.schema, options=options) as writer,
    ):
        writer.write_table(batch)


def _kept_batches(cache: Path, current: set[str]) -> Iterator[pa.Table]:
    """Those that still describe some file. The others are removed, as is any that is damaged."""
    for part in sorted(cache.glob("*.arrow")):
        try:
            batch = pa.ipc.open_stream(part.read_bytes()).read_all()
            useful = not current.isdisjoint(batch[_STATE].to_pylist())
        except (pa.ArrowException, OSError):
            useful = False
        if useful:
            yield batch
        else:
            part.unlink(missing_ok=True)


def _in_order(table: pa.Table, states: dict[str, Source]) -> pa.Table:
    """One row for each file, under the path that the user knows it by."""
    rows = pc.index_in(pa.array(states), table[_STATE])
    paths = pa.array([file.path for file in states.values()]).filter(rows.is_valid())
    columns = sorted(set(table.column_names) - {_STATE, "path"})  # whichever batch came first
    return table.select(columns).take(rows.drop_null()).append_column("path", paths)
