"""OLE compound files ([MS-CFB]): older Office documents, Outlook messages and Windows installers.

olefile loads each stream whole and leaves out those that the directory tree does not reach. A scanner
can afford neither.
"""

import sys
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import CHUNK, Slice, fields, gathered

_LAST_SECTOR = 0xFFFFFFFA  # higher numbers are marks
_FREE = 0xFFFFFFFF
_MINI_SECTOR, _MINI_LIMIT = 64, 4096
_STREAM, _ROOT = 2, 5
_LARGEST_TABLE = 64 * MIB


class _Entry(NamedTuple):
    name: str
    kind: int
    left: int
    right: int
    child: int
    first: int
    size: int


@dataclass(frozen=True)
class Stream:
    """Iterates over its content."""

    file: "Compound"
    folder: str  # empty, or ending in a slash
    name: str
    first: int
    size: int
    is_orphan: bool  # in the directory, but in no folder

    def __iter__(self) -> Iterator[bytes]:
        return self.file.content(self.first, self.size)


class Compound:
    def __init__(self, data: Data) -> None:
        self._data = data
        header = fields("<30xH12xII8xI4xI440x", data)
        shift, self._table_size, self._directory_start, self._mini_table_start, more = header
        if shift not in (9, 12):
            raise Unread("damaged", "the OLE sector size is invalid")
        self._sector: int = 1 << shift
        self._table = _numbers(b"".join(map(self._table_sector, self._table_sectors(more))))

    @property
    def end(self) -> int:
        """The offset just past the last sector in use."""
        used = len(self._table)
        while used and self._table[used - 1] == _FREE:
            used -= 1
        return (used + 1) * self._sector

    @property
    def is_cut(self) -> bool:
        """Whether the directory or the sector table points at something that is not there."""
        links = (link for e in self._entries if e.kind for link in (e.left, e.right, e.child))
        listed = (
            number for number in _numbers(self._data[76:512])[: self._table_size] if number <= _LAST_SECTOR
        )
        return any(len(self._entries) <= link <= _LAST_SECTOR for link in links) or any(
            (number + 2) * self._sector > len(self._data) for number in listed
        )

    @cached_property
    def streams(self) -> list[Stream]:
        entries = self._entries
        folders: dict[int, str] = {}
        pending = [(0, "")]
        while pending:
            number, folder = pending.pop()
            if number < len(entries) and number not in folders:
                folders[number] = folder
                entry = entries[number]
                inside = f"{folder[-1024:]}{entry.name}/" if number else ""
                pending += [(entry.left, folder), (entry.right, folder), (entry.child, inside)]
        return [
            Stream(self, folders.get(number, ""), entry.name, entry.first, entry.size, number not in folders)
            for number, entry in enumerate(entries)
            if entry.kind == _STREAM
        ]

    def stream(self, name: str, folder: str = "") -> Stream | None:
        return self._by_path.get((folder, name.upper()))

    def content(self, first: int, size: int) -> Iterator[bytes]:
        if size < _MINI_LIMIT:
            places = map(self._mini_place, _chain(self._mini_table, first))
            return self._read(places, _MINI_SECTOR, size)
        return self._read(self._places(first), self._sector, size)

    def _read(self, places: Iterator[int], step: int, size: int) -> Iterator[bytes]:
        """Joins neighbouring sectors into one chunk."""
        start = stop = 0
        for place in islice(places, -(-size // step)):
            if place != stop or stop - start >= CHUNK:
                yield from Slice(self._data, start, stop)
                start = stop = place
            stop, size = stop + min(step, size), size - step
        yield from Slice(self._data, start, stop)
        if size > 0:
            raise Unread("damaged", "the OLE stream ends before its stated size")

    @cached_property
    def _by_path(self) -> dict[tuple[str, str], Stream]:
        return {(s.folder, s.name.upper()): s for s in sorted(self.streams, key=lambda s: not s.is_orphan)}

    @cached_property
    def _entries(self) -> list[_Entry]:
        directory = self._whole(self._directory_start)
        entries = []
        for at in range(0, len(directory) - 127, 128):
            name, kind, left, right, child, first, size = fields("<64s2xBxIII36xIQ", directory, at)
            size &= 0xFFFFFFFF if self._sector == 512 else 2**48 - 1  # the rest may be junk
            name = name.decode("utf-16-le", "replace").partition("\0")[0]
            entries.append(_Entry(name, kind, left, right, child, first, size))
        if not entries or entries[0].kind != _ROOT:
            raise Unread("damaged", "the OLE directory is missing")
        return entries

    @cached_property
    def _mini_table(self) -> "array[int]":
        return _numbers(self._whole(self._mini_table_start))

    @cached_property
    def _mini_stream_places(self) -> list[int]:
        return list(self._places(self._entries[0].first))

    def _mini_place(self, number: int) -> int:
        sector, within = divmod(number * _MINI_SECTOR, self._sector)
        places = self._mini_stream_places
        return places[sector] + within if sector < len(places) else len(self._data)

    def _places(self, first: int) -> Iterator[int]:
        return ((number + 1) * self._sector for number in _chain(self._table, first))

    def _whole(self, first: int) -> bytes:
        return gathered((self._data[at : at + self._sector] for at in self._places(first)), _LARGEST_TABLE)

    def _table_sector(self, number: int) -> bytes:
        at = (number + 1) * self._sector
        return self._data[at : at + self._sector].ljust(self._sector, b"\xff")

    def _table_sectors(self, more: int) -> list[int]:
        """The header lists the first 109, and a chain of sectors lists the rest."""
        needed = len(self._data) // self._sector // (self._sector // 4) + 1
        numbers = list(_numbers(self._data[76:512]))
        while more <= _LAST_SECTOR and len(numbers) < needed:
            *listed, more = _numbers(self._table_sector(more))
            numbers += listed
        return numbers[:needed]


def read_compound(sample: Sample) -> Compound:
    return Compound(sample.data)


def _numbers(raw: bytes) -> "array[int]":
    numbers = array("I", raw[: len(raw) // 4 * 4])
    if sys.byteorder == "big":
        numbers.byteswap()
    return numbers


def _chain(table: "array[int]", number: int) -> Iterator[int]:
    """Ends at an end mark, at a sector that does not exist, or where it would loop."""
    turns = set()  # a loop has to step back somewhere, so only those steps are remembered
    while number < len(table):
        yield number
        number, previous = table[number], number
        if number <= previous:
            if number in turns:
                return
            turns.add(number)
