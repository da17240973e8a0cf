"""Features from a folder of files."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress
from malsieve.engine.extract import Extracted
from malsieve.engine.source import Source
from malsieve.engine.walk import walk
from malsieve.lab.extraction import extract_resumably
from malsieve.lab.feature_file import feature_batches
from malsieve.lab.sources.columns import listing

log = logging.getLogger(__name__)

SHEET = "labels.csv"
"""A folder's own label sheet."""

_CLUTTER = (SHEET, "thumbs.db", "desktop.ini", "__macosx")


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
    problems = []

    def watched() -> Iterator[Extracted]:
        for done, row in enumerate(extract_resumably(files, set_name, jobs, keep=True), 1):
            progress("Extracting features", done, len(files))
            if row.problem:
                problems.append(f"{row.path} ({row.problem})")
            yield row

    batches = list(feature_batches(watched()))
    if not batches:
        raise MalsieveError(f"No file in {folder} has '{set_name}' features: {listing(problems, 3)}.")
    if problems:
        log.warning("Leaving out %d files without features: %s.", len(problems), listing(problems, 3))
    return pa.concat_tables(batches, promote_options="default")
