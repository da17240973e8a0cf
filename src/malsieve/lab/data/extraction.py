"""Feature extraction that resumes: finished files are written to a cache every few seconds."""

import logging
import math
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from malsieve.core.errors import MalsieveError
from malsieve.engine.extract import Extracted, extract_sources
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
    sources: Sequence[Source], set_name: str, jobs: int | None = None, dask: str | None = None
) -> Iterator[Extracted]:
    """One result for each source, in order. Only files that are new or have changed are read."""
    with closing(_Cache(set_name)) as cache:
        saved = [cache.has(source) for source in sources]
        waiting = [source for source, is_saved in zip(sources, saved, strict=True) if not is_saved]
        extracted = extract_sources(waiting, set_name, jobs, dask)
        for source, is_saved in zip(sources, saved, strict=True):
            if is_saved:
                yield cache.get(source)
            else:
                _, row = next(extracted)
                cache.add(source, row)
                yield row


def _key(source: Source) -> tuple[str, str]:
    return ascii(source.file or source.url), f"{source.size} {source.stamp}"


class _Cache:
    """It only saves time: where it cannot be opened or written, extraction goes on without it."""

    def __init__(self, set_name: str) -> None:
        name = f"features-{set_name}-{FEATURE_SETS.require(set_name).version}.db"
        self._database = Database(default_home() / "cache" / name, 1, _SCHEMA)
        self._connection: sqlite3.Connection | None = None
        self._unsaved: list[tuple[object, ...]] = []
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        with self._optional():
            self._connection = self._database.connect()

    def has(self, source: Source) -> bool:
        return bool(source.stamp and self._select("1", source))

    def get(self, source: Source) -> Extracted:
        for sha256, kind, packed in self._select("sha256, type, features", source):
            return Extracted(source.path, sha256, kind, unpack_features(packed))
        return Extracted(source.path, problem="it changed during this run", is_unread=True)

    def add(self, source: Source, row: Extracted) -> None:
        if row.features is not None and self._next_save < math.inf:
            self._unsaved.append((*_key(source), row.sha256, row.type, pack_features(row.features)))
        if time.monotonic() > self._next_save:
            self._save()

    def close(self) -> None:
        self._save()
        if self._connection:
            self._connection.close()

    def _select(self, columns: str, source: Source) -> list[Any]:
        if not self._connection:
            return []
        with self._database.errors_explained():
            query = f"SELECT {columns} FROM files WHERE file = ? AND state = ?"
            return self._connection.execute(query, _key(source)).fetchall()

    def _save(self) -> None:
        unsaved, self._unsaved = self._unsaved, []
        if unsaved and self._connection:
            self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
            with self._optional(), self._database.errors_explained(), self._connection:
                self._connection.executemany("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?)", unsaved)

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            yield
        except (MalsieveError, OSError) as error:
            log.warning("This run cannot be resumed if it is interrupted: %s", error)
            self._next_save = math.inf
