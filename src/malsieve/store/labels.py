"""The user's word on files, by SHA-256. `allow` is the label `clean`."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from malsieve.store.database import Database

if TYPE_CHECKING:
    import sqlite3

Answer = Literal["clean", "malicious"]

_SCHEMA = """CREATE TABLE IF NOT EXISTS labels (
    sha256 TEXT PRIMARY KEY, answer TEXT NOT NULL, name TEXT NOT NULL, given TEXT NOT NULL
) WITHOUT ROWID"""


class Label(NamedTuple):
    sha256: str
    answer: Answer
    name: str  # the file's path when it was labelled, to remind the user
    given: str  # UTC, in ISO 8601


class Labels:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / "labels.db", 1, _SCHEMA)
        self._reader: sqlite3.Connection | None = None

    def set(self, answers: Iterable[tuple[str, Answer, str]]) -> None:
        """Store (sha256, answer, name) triples, all or none. A later answer replaces an earlier one."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        rows = [(sha256.lower(), answer, name, now) for sha256, answer, name in answers]
        with self._database.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?)", rows)

    def remove(self, hashes: Iterable[str]) -> int:
        """Returns how many of them had a label."""
        rows = [(sha256.lower(),) for sha256 in hashes]
        with self._database.transaction() as connection:
            return connection.executemany("DELETE FROM labels WHERE sha256 = ?", rows).rowcount

    def get(self, sha256: str) -> Label | None:
        """Always current, so that a running server obeys a new label at once."""
        found = self._select("WHERE sha256 = ?", sha256)
        return found[0] if found else None

    def all(self) -> list[Label]:
        return self._select("ORDER BY given, name")

    def _select(self, clause: str, *values: str) -> list[Label]:
        if self._reader is None:
            if not self._database.path.exists():  # scanning needs no writable store
                return []
            self._reader = self._database.connect()
        with self._database.errors_explained():
            return [Label(*row) for row in self._reader.execute(f"SELECT * FROM labels {clause}", values)]
