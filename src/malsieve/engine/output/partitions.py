"""A job's results as a folder of parts, which a restarted job completes without losing or repeating a file.

Beside `part-00000.parquet` stands `_part-00000.json`, written after it, which lists its files as they were.
A part counts only while that list is true: one with no list, or with a file that has changed or gone, is
deleted and its files are done again. Readers of Parquet pass over names that start with an underscore.
"""

import pickle
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from malsieve.core.errors import MalsieveError
from malsieve.core.files import SCRATCH_NAME
from malsieve.core.progress import Progress
from malsieve.engine.output.folders import output_folder
from malsieve.engine.source import Source

Result = TypeVar("Result")

_FORMAT = 1
_PART_SECONDS = 10  # the most finished work that a kill can cost
_PART = re.compile(r"_?part-(\d+)\.\w+")


@dataclass(frozen=True)
class Parts(Generic[Result]):
    """How results become parts."""

    suffix: str
    most_files: int
    encode: Callable[[Sequence[Result]], bytes]  # empty where the results give no row
    counts: Callable[[Result], Mapping[str, int]]  # what it adds to the totals; called once for each


class _Contents(msgspec.Struct):
    settings: str
    files: list[tuple[str, str]]  # paths and their stamps
    totals: dict[str, int]
    has_rows: bool


class PartitionedJob(Generic[Result]):
    """`name` tells this job from others, whose folder it will not touch. New `settings` outdate all parts."""

    def __init__(self, folder: str, name: object, settings: str, parts: Parts[Result]) -> None:
        self._folder, self._settings, self._parts = output_folder(folder), settings, parts
        self._claim(
            folder, msgspec.json.encode({"format": _FORMAT, "job": ascii(name), "parts": parts.suffix})
        )
        self.totals: Counter[str] = Counter()  # over all parts, those of earlier runs too
        self.resumed = 0  # the files in those

    def run(
        self,
        sources: Iterable[Source],
        work: Callable[[Iterable[Source]], Iterable[tuple[Source, Result]]],
        progress: Progress,
    ) -> None:
        wanted = (source for source in sources if not self._folder.holds(source))
        with closing(_Backlog(wanted, progress)) as backlog:
            number = self._keep_true_parts(backlog)
            part: list[tuple[Source, Result]] = []
            due = time.monotonic() + _PART_SECONDS
            for done, finished in enumerate(work(backlog.remaining()), self.resumed + 1):
                progress("Working", done, backlog.size)
                part.append(finished)
                if len(part) == self._parts.most_files or time.monotonic() > due:
                    self._write(number, part)
                    number, part, due = number + 1, [], time.monotonic() + _PART_SECONDS
            if part:
                self._write(number, part)
        self._folder.write("_SUCCESS", b"")

    def _claim(self, folder: str, job: bytes) -> None:
        names = self._folder.names()
        cut_short = set(filter(SCRATCH_NAME.fullmatch, names))
        if names == cut_short:
            self._folder.write("_job.json", job)
        elif "_job.json" not in names or self._folder.read("_job.json") != job:
            raise MalsieveError(
                f"{folder} holds something other than this job's output. Choose a new folder."
            )
        for name in cut_short | names & {"_SUCCESS"}:
            self._folder.delete(name)

    def _keep_true_parts(self, backlog: "_Backlog") -> int:
        """Returns the next free number."""
        names = self._folder.names()
        numbers = sorted({int(found[1]) for name in names if (found := _PART.fullmatch(name))})
        for number in numbers:
            part, listing = self._names(number)
            contents = self._contents(listing) if listing in names else None
            is_usable = (
                contents and contents.settings == self._settings and contents.has_rows == (part in names)
            )
            if contents and is_usable and backlog.cross_off(contents.files):
                self.totals.update(contents.totals)
                self.resumed += len(contents.files)
            else:
                for name in {part, listing} & names:
                    self._folder.delete(name)
        return numbers[-1] + 1 if numbers else 0

    def _contents(self, name: str) -> _Contents | None:
        try:
            return msgspec.json.decode(self._folder.read(name), type=_Contents)
        except msgspec.DecodeError:
            return None

    def _write(self, number: int, part: list[tuple[Source, Result]]) -> None:
        results = [result for _, result in part]
        name, listing = self._names(number)
        if rows := self._parts.encode(results):
            self._folder.write(name, rows)
        files = [_identity(source) for source, _ in part]
        totals: Counter[str] = Counter()
        for result in results:
            totals.update(self._parts.counts(result))
        self._folder.write(listing, msgspec.json.encode(_Contents(self._settings, files, totals, bool(rows))))
        self.totals.update(totals)

    def _names(self, number: int) -> tuple[str, str]:
        return f"part-{number:05}.{self._parts.suffix}", f"_part-{number:05}.json"


def _identity(source: Source) -> tuple[str, str]:
    return ascii(source.file or source.url or source.path), f"{source.size}:{source.stamp}"


class _Backlog:
    """The job's files, each once, on disk rather than in memory."""

    def __init__(self, sources: Iterable[Source], progress: Progress) -> None:
        def rows() -> Iterator[tuple[str, str, bytes]]:
            for count, source in enumerate(sources, 1):
                progress("Listing", count, None)
                yield *_identity(source), pickle.dumps(source)

        self._table = sqlite3.connect("")  # a temporary file that SQLite deletes
        self._table.execute("CREATE TABLE files (name TEXT UNIQUE, stamp TEXT, source BLOB)")
        self.size = self._table.executemany("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", rows()).rowcount
        self._table.commit()

    def cross_off(self, files: list[tuple[str, str]]) -> bool:
        """All of them, or where one is no longer as stated, none."""
        found = self._table.executemany("DELETE FROM files WHERE name = ? AND stamp = ?", files).rowcount
        (self._table.commit if found == len(files) else self._table.rollback)()
        return found == len(files)

    def remaining(self) -> Iterator[Source]:
        return (pickle.loads(source) for (source,) in self._table.execute("SELECT source FROM files"))

    def close(self) -> None:
        self._table.close()
