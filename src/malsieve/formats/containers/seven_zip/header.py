"""A 7z archive's table of contents, from the format description in the LZMA SDK."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from malsieve.core.errors import Unread

END, HEADER, ENCODED_HEADER = 0x00, 0x01, 0x17
_PROPERTIES, _MAIN_STREAMS, _FILES, _PACK_INFO, _UNPACK_INFO, _SUBSTREAMS = 0x02, 0x04, 0x05, 0x06, 0x07, 0x08
_SIZES, _CRCS, _FOLDERS, _UNPACK_SIZES, _COUNTS, _EMPTY, _NAMES = 0x09, 0x0A, 0x0B, 0x0C, 0x0D, 0x0E, 0x11
_MOST_CODERS = 16
_MOST_ITEMS = 1 << 20
SIGNATURE_SIZE = 32


class Coder(NamedTuple):
    method: str  # its id, in hexadecimal
    properties: bytes
    inputs: range  # numbered across the folder


@dataclass
class Folder:
    """Coders joined into a tree, whose one output is some files laid end to end."""

    coders: list[Coder]
    feeds: dict[int, int]  # from an input to the coder whose output it takes
    packed_inputs: list[int]
    packed: dict[int, tuple[int, int]] = field(default_factory=dict)  # from an input to a range of the file
    sizes: list[int] = field(default_factory=list)  # of each coder's output
    files: list[tuple[int, int | None]] = field(default_factory=list)  # each one's size and CRC

    @property
    def last(self) -> int:
        return min(set(range(len(self.coders))) - set(self.feeds.values()))


def corrupt() -> Unread:
    return Unread("damaged", "the 7z header is corrupt")


class Header:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def contents(self) -> tuple[list[Folder], list[str]]:
        """The folders, and the names of the files that have content, in order."""
        if self.skip_if(_PROPERTIES):
            while self._number():
                self._take(self._number())
        folders = self.folders() if self.skip_if(_MAIN_STREAMS) else []
        if self.skip_if(_FILES):
            return folders, self._names()
        self._expect(END)
        return folders, []

    def folders(self) -> list[Folder]:
        edges = self._pack_edges() if self.skip_if(_PACK_INFO) else []
        folders = self._unpack_info() if self.skip_if(_UNPACK_INFO) else []
        if sum(len(folder.packed_inputs) for folder in folders) > max(0, len(edges) - 1):
            raise corrupt()
        ranges = pairwise(edges)
        for folder in folders:
            folder.packed = {number: next(ranges) for number in folder.packed_inputs}
        if self.skip_if(_SUBSTREAMS):
            self._substreams(folders)
        self._expect(END)
        return folders

    def skip_if(self, mark: int) -> bool:
        is_there = self._data[self._at : self._at + 1] == bytes([mark])
        self._at += is_there
        return is_there

    def _expect(self, mark: int) -> None:
        if not self.skip_if(mark):
            raise corrupt()

    def _take(self, size: int) -> bytes:
        self._at += size
        if self._at > len(self._data):
            raise corrupt()
        return self._data[self._at - size : self._at]

    def _number(self, most: int = 2**63) -> int:
        first = self._take(1)[0]
        more = 8 - (first ^ 0xFF).bit_length()  # one byte for each leading 1 bit
        value = int.from_bytes(self._take(more), "little") | (first & 0x7F >> more) << 8 * more
        if value > most:
            raise corrupt()
        return value

    def _flags(self, count: int) -> list[bool]:
        bits = self._take(-(-count // 8))
        return [bool(bits[n >> 3] & 0x80 >> (n & 7)) for n in range(count)]

    def _crcs(self, count: int) -> list[int | None]:
        if not self.skip_if(_CRCS):
            return [None] * count
        defined = [True] * count if self._take(1)[0] else self._flags(count)
        return [int.from_bytes(self._take(4), "little") if is_defined else None for is_defined in defined]

    def _pack_edges(self) -> list[int]:
        start, count = SIGNATURE_SIZE + self._number(), self._number(_MOST_ITEMS)
        self._expect(_SIZES)
        edges = list(accumulate((self._number() for _ in range(count)), initial=start))
        self._crcs(count)
        self._expect(END)
        return edges

    def _unpack_info(self) -> list[Folder]:
        self._expect(_FOLDERS)
        count = self._number(_MOST_ITEMS)
        self._expect(0)  # not stored elsewhere
        folders = [self._folder() for _ in range(count)]
        self._expect(_UNPACK_SIZES)
        for folder in folders:
            folder.sizes = [self._number() for _ in folder.coders]
        for folder, crc in zip(folders, self._crcs(count), strict=True):
            folder.files = [(folder.sizes[folder.last], crc)]
        self._expect(END)
        return folders

    def _folder(self) -> Folder:
        coders, inputs = [], 0
        for _ in range(self._number(_MOST_CODERS)):
            flags = self._take(1)[0]
            method = self._take(flags & 0x0F).hex()
            count, outputs = (self._number(4), self._number()) if flags & 0x10 else (1, 1)
            if not count or outputs != 1:
                raise corrupt()
            properties = self._take(self._number()) if flags & 0x20 else b""
            coders.append(Coder(method, properties, range(inputs, inputs + count)))
            inputs += count
        feeds = {self._number(inputs - 1): self._number(len(coders) - 1) for _ in coders[1:]}
        free = [number for number in range(inputs) if number not in feeds]
        packed_inputs = free if len(free) == 1 else [self._number() for _ in free]
        if len(set(feeds.values())) != len(coders) - 1 or sorted(packed_inputs) != free:
            raise corrupt()
        return Folder(coders, feeds, packed_inputs)

    def _substreams(self, folders: list[Folder]) -> None:
        counts = [self._number() for _ in folders] if self.skip_if(_COUNTS) else [1] * len(folders)
        if sum(counts) > _MOST_ITEMS:
            raise Unread("limit", "the 7z archive has over a million files")
        self.skip_if(_SIZES)
        for folder, count in zip(folders, counts, strict=True):
            if count != 1:
                sizes = [self._number() for _ in range(count - 1)]
                rest = folder.sizes[folder.last] - sum(sizes)
                folder.files = [(size, None) for size in [*sizes, rest]]  # with no files, still one to read
        unknown = [
            (folder, n)
            for folder, count in zip(folders, counts, strict=True)
            for n in range(count)
            if folder.files[n][1] is None
        ]
        for (folder, n), crc in zip(unknown, self._crcs(len(unknown)), strict=True):
            folder.files[n] = (folder.files[n][0], crc)
        self._expect(END)

    def _names(self) -> list[str]:
        count = self._number(_MOST_ITEMS)
        is_empty, names = [False] * count, []
        while kind := self._number():
            value = self._take(self._number())
            if kind == _EMPTY:
                is_empty = Header(value)._flags(count)
            elif kind == _NAMES:
                names = value[1:].decode("utf-16-le", "replace").split("\0", count)
        return [name for name, skipped in zip(names, is_empty, strict=False) if not skipped]
