"""Hash lists as one SQLite index, so that a million hashes cost nothing at start-up."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from malsieve.core.errors import DamagedStore
from malsieve.core.report import Level
from malsieve.store.signatures.sources import ALLOW_SUFFIXES, HASH, RuleSource, SourceLevel

ALGORITHMS = {16: "md5", 20: "sha1", 32: "sha256"}

_CLAMAV_LINE = re.compile(rf"({HASH}):(\d{{1,18}}|\*):([^:]+)(?::\d*){{0,2}}")
_PLAIN_LINE = re.compile(rf"""["']?({HASH})["']?(?:[\s,;]+(.*))?""")
_MOST_BAD_LINES_NAMED = 5


class Listing(NamedTuple):
    name: str
    level: Level
    file: str


class HashIndexBuilder:
    """Adds to `problems` the lines that it skips."""

    def __init__(self, problems: list[str]) -> None:
        self._problems = problems
        self.algorithms: set[str] = set()

    def build(self, sources: Sequence[RuleSource], path: Path) -> list[int]:
        """Returns how many hashes each source gave."""
        counts = [0] * len(sources)
        with closing(sqlite3.connect(path)) as index, index:
            index.executescript("""
                PRAGMA journal_mode = OFF;
                CREATE TABLE lists (file TEXT, level TEXT);
                CREATE TABLE hashes (digest BLOB, size INTEGER, name TEXT, list INTEGER);
            """)
            for number, source in enumerate(sources):
                for file in source.hash_lists:
                    name = file.name.encode(errors="replace").decode()
                    added = index.execute("INSERT INTO lists VALUES (?, ?)", (name, _level(source, file)))
                    insert = f"INSERT INTO hashes VALUES (?, ?, ?, {added.lastrowid})"
                    counts[number] += index.executemany(insert, self._entries(file)).rowcount
            index.execute("CREATE INDEX by_digest ON hashes (digest)")
        return counts

    def _entries(self, file: Path) -> Iterator[tuple[bytes, int | None, str]]:
        bad_lines = 0
        with file.open(encoding="utf-8-sig", errors="replace") as text:
            for number, line in enumerate(map(str.strip, text), 1):
                if entry := _parse(line):
                    self.algorithms.add(ALGORITHMS[len(entry[0])])
                    yield entry
                elif line.strip(",;") and not line.startswith("#"):
                    bad_lines += 1
                    if bad_lines <= _MOST_BAD_LINES_NAMED:
                        self._problems.append(f"{file}:{number}: skipped, as it is no hash: {line[:80]}")
        if bad_lines > _MOST_BAD_LINES_NAMED:
            self._problems.append(f"{file}: {bad_lines:,} lines skipped in all")


def _level(source: RuleSource, file: Path) -> Level:
    if file.suffix.lower() in ALLOW_SUFFIXES:
        return Level.ALLOWED
    return Level.HINT if source.level is SourceLevel.HINT else Level.MATCH


def _parse(line: str) -> tuple[bytes, int | None, str] | None:
    if found := _PLAIN_LINE.fullmatch(line):
        return bytes.fromhex(found[1]), None, (found[2] or "").strip("\"'*,; ")
    if found := _CLAMAV_LINE.fullmatch(line):
        return bytes.fromhex(found[1]), None if found[2] == "*" else int(found[2]), found[3]
    return None


class HashIndex:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._connection: sqlite3.Connection | None = None

    def find(self, digest: bytes, size: int) -> list[Listing]:
        try:
            self._connection = self._connection or sqlite3.connect(
                f"{self._path.as_uri()}?immutable=1", uri=True
            )
            rows = self._connection.execute(
                "SELECT DISTINCT name, level, file FROM hashes JOIN lists ON lists.rowid = list"
                " WHERE digest = :digest AND ifnull(size, :size) = :size",
                {"digest": digest, "size": size},
            )
            return [Listing(name, Level(level), file) for name, level, file in rows]
        except sqlite3.DatabaseError as error:
            raise DamagedStore(self._path, str(error), "Delete it; it will be built again.") from error
