"""Hash lists as one SQLite index, so that a million hashes cost nothing at start-up."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from malsieve.core.errors import DamagedStore
from malsieve.core.report import Level
from malsieve.store.signatures.sources import HASH, RuleSource, SourceLevel, is_allow_list

ALGORITHMS = {16: "md5", 20: "sha1", 32: "sha256"}

_CLAMAV_LINE = re.compile(rf"({HASH}):(\d{{1,18}}|\*):([^:]+)(?::\d*){{0,2}}")
_CHECKSUM_LINE = re.compile(rf"({HASH})(?: +\*?([^,;\t]*))?")
_HASH = re.compile(HASH)
_SEPARATOR = re.compile(r"[,;\t]")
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
                elif line.strip(",;") and not line.startswith("#") and not _is_header(number, line):
                    bad_lines += 1
                    if bad_lines <= _MOST_BAD_LINES_NAMED:
                        self._problems.append(f"{file}:{number}: skipped, as it is no hash: {line[:80]}")
        if bad_lines > _MOST_BAD_LINES_NAMED:
            self._problems.append(f"{file}: {bad_lines:,} lines skipped in all")


def _level(source: RuleSource, file: Path) -> Level:
    if is_allow_list(file):
        return Level.ALLOWED
    return Level.HINT if source.level is SourceLevel.HINT else Level.MATCH


def _is_header(number: int, line: str) -> bool:
    return number == 1 and bool(re.search(r"md5|sha-?(1|256)|^\W*hash", line, re.IGNORECASE))


def _parse(line: str) -> tuple[bytes, int | None, str] | None:
    if found := _CHECKSUM_LINE.fullmatch(line):
        return bytes.fromhex(found[1]), None, found[2] or ""
    if found := _CLAMAV_LINE.fullmatch(line):
        return bytes.fromhex(found[1]), None if found[2] == "*" else int(found[2]), found[3]
    return None if line.startswith("#") else _parse_row(line)


def _parse_row(line: str) -> tuple[bytes, None, str] | None:
    """A table's row gives its longest hash, in whichever column, named by the next text."""
    fields = [field.strip("\"' ") for field in _SEPARATOR.split(line)]
    if found := _CHECKSUM_LINE.fullmatch(fields[0]):
        fields[:1] = found[1], found[2] or ""
    if not (digest := max(filter(_HASH.fullmatch, fields), key=len, default="")):
        return None
    names = (field for field in fields[fields.index(digest) :] if field and not _HASH.fullmatch(field))
    return bytes.fromhex(digest), None, next(names, "")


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
