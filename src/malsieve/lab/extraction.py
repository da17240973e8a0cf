"""Feature extraction that resumes: finished files are written to a cache every few seconds."""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from malsieve.core.errors import MalsieveError
from malsieve.engine.extract import Extracted, extract
from malsieve.engine.source import Source
from malsieve.features.sets import FEATURE_SETS
from malsieve.store.database import Database
from malsieve.store.home import default_home
from malsieve.store.packed_features import pack_features, unpack_features

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_SAVES = 2
_SCHEMA = """CREATE TABLE IF NOT EXISTS files (
    file TEXT PRIMARY KEY, state TEXT NOT NULL, sha256 TEXT NOT NULL,
    type TEXT NOT NULL, features BLOB NOT NULL
)"""


def extract_resumably(
    sources: Sequence[Source], set_name: str, jobs: int | None = None, keep: bool = False
) -> Iterator[Extracted]:
    """As `engine.extract`. A run that ends forgets its files, unless told to `keep` them for next time."""
    cache = _Cache(set_name)
    files = [(source.file, _state(source.file)) for source in sources if source.file]
    saved = {file for file, state in files if cache.has(file, state)}
    extracted = extract([file for file, _ in files if file not in saved], set_name, jobs)
    states = dict(files)
    try:
        for source in sources:
            if not source.file:
                row = Extracted(source.path, problem=source.problem, is_unread=True)
            elif source.file in saved:
                row = cache.get(source.file) or next(extract([source.file], set_name, jobs=1))
            else:
                row = next(extracted)
                cache.add(source.file, states[source.file], row)
            yield replace(row, path=source.path)
        if not keep:
            cache.forget(states)
    finally:
        cache.close()


def _state(file: str) -> str:
    """Changes whenever the file may have."""
    with suppress(OSError, ValueError):
        status = Path(file).stat()
        return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return "unreadable"


class _Cache:
    """It only saves time: where it cannot be read or written, extraction goes on without it."""

    def __init__(self, set_name: str) -> None:
        name = f"features-{set_name}-{FEATURE_SETS.require(set_name).version}.db"
        self._database = Database(default_home() / "cache" / name, 1, _SCHEMA)
        self._connection: sqlite3.Connection | None = None
        self._has_failed = False
        self._unsaved: list[tuple[str, str, Extracted]] = []
        self._saved_at = time.monotonic()
        if self._database.path.exists():
            self._run("SELECT 1")

    def has(self, file: str, state: str) -> bool:
        query = "SELECT 1 FROM files WHERE file = ? AND state = ?"
        return bool(self._connection and self._run(query, (ascii(file), state)))

    def get(self, file: str) -> Extracted | None:
        """None where another run has just removed it."""
        found = self._run("SELECT sha256, type, features FROM files WHERE file = ?", (ascii(file),))
        return next(
            (Extracted(file, sha256, kind, unpack_features(packed)) for sha256, kind, packed in found), None
        )

    def add(self, file: str, state: str, row: Extracted) -> None:
        self._unsaved.append((file, state, row))
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()

    def forget(self, files: Collection[str]) -> None:
        self._unsaved.clear()
        if self._connection and files:
            self._run("DELETE FROM files WHERE file = ?", *((ascii(file),) for file in files))
            if not self._run("SELECT 1 FROM files LIMIT 1"):
                self._run("VACUUM")

    def close(self) -> None:
        self._save()
        if self._connection:
            self._connection.close()

    def _save(self) -> None:
        records = [
            (ascii(file), state, row.sha256, row.type, pack_features(row.features))
            for file, state, row in self._unsaved
            if row.features is not None
        ]
        if records:
            self._run("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", *records)
        self._unsaved, self._saved_at = [], time.monotonic()

    def _run(self, statement: str, *each_values: Sequence[object]) -> list[Any]:
        """One transaction, which runs the statement once for each set of values."""
        if self._has_failed:
            return []
        try:
            self._connection = connection = self._connection or self._database.connect()
            with self._database.errors_explained(), connection:
                return [
                    row for values in each_values or [()] for row in connection.execute(statement, values)
                ]
        except (MalsieveError, OSError) as error:
            log.warning("This run cannot be resumed if it is interrupted: %s", error)
            self._has_failed = True
            return []
