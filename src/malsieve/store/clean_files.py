"""The clean-file collection: the features, never the contents, of what the user allowed or calibrated on."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from malsieve.core.errors import DamagedStore
from malsieve.core.features import Features
from malsieve.core.text import valid_text
from malsieve.store.database import Database

_SCHEMA = """
CREATE TABLE IF NOT EXISTS files (sha256 TEXT PRIMARY KEY, type TEXT NOT NULL, path BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS features (
    sha256 TEXT, feature_set TEXT, version INTEGER, packed BLOB, PRIMARY KEY (sha256, feature_set, version)
)"""


class CleanFile(NamedTuple):
    sha256: str
    type: str
    path: str  # where it was last seen

    @property
    def name(self) -> str:
        return valid_text(self.path)


class CleanFiles:
    def __init__(self, home: Path) -> None:
        self._database = Database(home / "clean-files.db", 1, _SCHEMA)

    def add(self, feature_set: str, version: int, files: Iterable[tuple[CleanFile, Features | None]]) -> None:
        """None records that the feature set has nothing to say about the file."""
        from malsieve.store.packed_features import pack_features

        rows = [(file, features and pack_features(features)) for file, features in files]
        with self._database.transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?)",
                [(file.sha256, file.type, os.fsencode(file.path)) for file, _ in rows],
            )
            connection.executemany(
                "INSERT OR REPLACE INTO features VALUES (?, ?, ?, ?)",
                [(file.sha256, feature_set, version, packed) for file, packed in rows],
            )

    def remove(self, hashes: Iterable[str]) -> None:
        if self._database.path.exists():
            rows = [(sha256.lower(),) for sha256 in hashes]
            with self._database.transaction() as connection:
                connection.executemany("DELETE FROM files WHERE sha256 = ?", rows)
                connection.executemany("DELETE FROM features WHERE sha256 = ?", rows)

    def files(self) -> list[CleanFile]:
        rows = self._database.rows("SELECT * FROM files ORDER BY path")
        return [CleanFile(sha256, kind, os.fsdecode(path)) for sha256, kind, path in rows]

    def known_to(self, feature_set: str, version: int) -> set[str]:
        """The hashes of the files that this feature set has seen."""
        return {sha256 for (sha256,) in self._select("sha256", feature_set, version)}

    def features(self, feature_set: str, version: int) -> Iterator[tuple[str, Features]]:
        """Each file's hash and features."""
        from malsieve.store.packed_features import unpack_features

        try:
            for sha256, packed in self._select("sha256, packed", feature_set, version):
                if packed is not None:
                    yield sha256, unpack_features(packed)
        except ValueError as error:
            fix = "Move it away, and allow or calibrate on the files again."
            raise DamagedStore(self._database.path, f"it is damaged ({error})", fix) from error

    def _select(self, columns: str, feature_set: str, version: int) -> Iterator[Any]:
        query = f"SELECT {columns} FROM features WHERE feature_set = ? AND version = ?"
        return self._database.rows(query, feature_set, version)
