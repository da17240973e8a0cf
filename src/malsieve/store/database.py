"""The store's SQLite files: versioned, and safe against kills and concurrent writers."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from malsieve.core.errors import DamagedStore, MalsieveError, unknown_format


@dataclass(frozen=True)
class Database:
    path: Path
    version: int
    schema: str  # `CREATE ... IF NOT EXISTS` statements

    def connect(self) -> sqlite3.Connection:
        """Open the file, creating it on first use."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.errors_explained():
            connection = sqlite3.connect(self.path, timeout=60, check_same_thread=False)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found == 0:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {self.schema}; PRAGMA user_version = {self.version}; COMMIT"
                )
            elif found != self.version:
                connection.close()
                raise unknown_format(self.path, found)
        return connection

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.errors_explained(), closing(self.connect()) as connection, connection:
            yield connection

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        """No rows where there is no file yet, so that reading needs no writable store."""
        if self.path.exists():
            with self.transaction() as connection:
                yield from connection.execute(query, values)

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:  # locked, read-only, disk full
            raise MalsieveError(f"{self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            fix = "Restore it from a backup, or move it away to start an empty one."
            raise DamagedStore(self.path, str(error), fix) from error
