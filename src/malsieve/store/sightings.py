"""What `scan --learn` records: the hashes, paths and features of scanned files, never their contents."""

import os
import sqlite3
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.features import Features
from malsieve.core.limits import MIB
from malsieve.core.text import valid_text
from malsieve.store.database import Database
from malsieve.store.labels import Labels

DEFAULT_MIB = 256

_SCHEMA = """
CREATE TABLE IF NOT EXISTS sightings (
    turn INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, feature_set TEXT NOT NULL, version INTEGER NOT NULL,
    type TEXT NOT NULL, path TEXT NOT NULL, seen TEXT NOT NULL, is_kept INTEGER NOT NULL,
    packed BLOB NOT NULL, UNIQUE (sha256, feature_set, version)
);
CREATE INDEX IF NOT EXISTS droppable ON sightings (turn) WHERE NOT is_kept;
CREATE TABLE IF NOT EXISTS watched (model BLOB PRIMARY KEY)"""


class Sighting(NamedTuple):
    sha256: str
    type: str
    path: str  # as a scan last reported it
    seen: str  # first; UTC, in ISO 8601


def size_limit() -> int:
    """`MALSIEVE_LEARN_MIB`, in bytes."""
    text = os.environ.get("MALSIEVE_LEARN_MIB", "").strip() or str(DEFAULT_MIB)
    if not text.isdecimal() or not int(text):
        raise MalsieveError(f"MALSIEVE_LEARN_MIB takes a whole number of MiB above 0, not '{text}'.")
    return int(text) * MIB


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Sightings:
    """Past its size limit, the oldest records go that have no label."""

    def __init__(self, home: Path) -> None:
        self._home, self._limit = home, size_limit()
        self._database = Database(home / "sightings.db", 1, _SCHEMA)

    def add(self, sighting: Sighting, feature_set: str, version: int, features: Features) -> None:
        from malsieve.store.packed_features import pack_features

        sha256, kind, path, seen = sighting
        row = (sha256, feature_set, version, kind, valid_text(path), seen, pack_features(features))
        with self._database.errors_explained(), self._writer as connection:
            connection.execute(
                "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, 0, ?) "
                "ON CONFLICT (sha256, feature_set, version) DO UPDATE SET path = excluded.path",
                row,
            )
            self._trim(connection)

    def of_set(self, feature_set: str, version: int) -> list[Sighting]:
        """Oldest first."""
        query = "SELECT sha256, type, path, seen FROM sightings WHERE feature_set = ? AND version = ?"
        return [Sighting(*row) for row in self._database.rows(f"{query} ORDER BY turn", feature_set, version)]

    def features(self, feature_set: str, version: int, hashes: Collection[str]) -> dict[str, Features]:
        """By hash, for those that are still recorded."""
        from malsieve.store.packed_features import unpack_features

        if not hashes:
            return {}
        query = "SELECT sha256, packed FROM sightings WHERE sha256 = ? AND feature_set = ? AND version = ?"
        with self._database.transaction() as connection:
            found = [
                row for each in hashes for row in connection.execute(query, (each, feature_set, version))
            ]
        try:
            return {sha256: unpack_features(packed) for sha256, packed in found}
        except ValueError as error:
            fix = "Move it away, and scan with --learn again. Labels are kept elsewhere."
            raise DamagedStore(self._database.path, f"it is damaged ({error})", fix) from error

    def paths(self) -> dict[str, str]:
        """Of every recorded file, by hash."""
        return dict(self._database.rows("SELECT sha256, path FROM sightings"))

    def watch(self, model: str) -> None:
        """Remember that a scan named this model, so that a review knows of it."""
        with self._database.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO watched VALUES (?)", (os.fsencode(model),))

    def watched(self) -> list[str]:
        """The one named last comes last."""
        return [
            os.fsdecode(model) for (model,) in self._database.rows("SELECT model FROM watched ORDER BY rowid")
        ]

    @cached_property
    def _writer(self) -> sqlite3.Connection:
        """With a write-ahead log no file waits for the disk. A power cut loses only the last few records."""
        connection = self._database.connect()
        with suppress(sqlite3.OperationalError):  # another scan is switching it at this moment
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _trim(self, connection: sqlite3.Connection) -> None:
        labels = Labels(self._home)
        while _size(connection) > self._limit:
            oldest = "SELECT turn, sha256 FROM sightings WHERE NOT is_kept ORDER BY turn LIMIT 1"
            if not (found := connection.execute(oldest).fetchone()):
                return
            turn, sha256 = found
            action = "UPDATE sightings SET is_kept = 1" if labels.get(sha256) else "DELETE FROM sightings"
            connection.execute(f"{action} WHERE turn = ?", (turn,))


def _size(connection: sqlite3.Connection) -> int:
    pages, free, page_size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page_size)
