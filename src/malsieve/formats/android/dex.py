"""A DEX file's tables of strings, types, fields, methods and classes, as arrays over its bytes.

The layout is that of https://source.android.com/docs/core/runtime/dex-format. Every index is checked once,
here, so that users of the tables need not. No bytecode is read: what code can call is in the method table.
"""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import Unread

Buffer = bytes | bytearray
Indices = NDArray[np.integer[Any]]

_HEADER = struct.Struct("<32xI20x12I")
_HEADER_SIZE = 0x70
_FIRST_CONTAINER_VERSION = b"041"  # from which one file may hold several sets of tables
_MOST_IN_CONTAINER = 256
_MOST_TYPES = 1 << 16
_LONGEST_STRING = 256

_OFFSET = np.dtype("<u4")
_PROTO = np.dtype([("shorty", "<u4"), ("returns", "<u4"), ("parameters", "<u4")])
_FIELD = np.dtype([("owner", "<u2"), ("type", "<u2"), ("name", "<u4")])
_METHOD = np.dtype([("owner", "<u2"), ("proto", "<u2"), ("name", "<u4")])
_CLASS = np.dtype(
    {"names": ["type", "source"], "formats": ["<u4", "<u4"], "offsets": [0, 16], "itemsize": 32}
)


class Dex:
    def __init__(self, data: Buffer, start: int = 0) -> None:
        if data[start : start + 4] != b"dex\n" or len(data) < start + _HEADER_SIZE:
            raise Unread("damaged", "it has no DEX header")
        self.data = data
        size, *places = _HEADER.unpack_from(data, start)
        self.size: int = size
        if start + size > len(data):
            raise Unread("damaged", "it is cut short")
        self.string_offsets = self._table(_OFFSET, *places[0:2])
        self.types = self._table(_OFFSET, *places[2:4])  # each a string: its descriptor
        self.protos = self._table(_PROTO, *places[4:6])
        self.fields = self._table(_FIELD, *places[6:8])
        self.methods = self._table(_METHOD, *places[8:10])
        self.classes = self._table(_CLASS, *places[10:12])
        self._check_indices()

    def _table(self, row: np.dtype[Any], count: int, offset: int) -> NDArray[Any]:
        if count and offset + count * row.itemsize > len(self.data):
            raise Unread("damaged", "a table runs past the end of the file")
        return np.frombuffer(self.data, row, count, offset if count else 0)

    def _check_indices(self) -> None:
        strings, types = len(self.string_offsets), len(self.types)
        if types > _MOST_TYPES or len(self.classes) > types:
            raise Unread("damaged", "it has more types than the format allows")
        for indices, bound in (
            (self.string_offsets, len(self.data) - 1),
            (self.types, strings),
            (self.protos["shorty"], strings),
            (self.protos["parameters"], len(self.data) - 1),
            (self.fields["owner"], types),
            (self.fields["type"], types),
            (self.fields["name"], strings),
            (self.methods["owner"], types),
            (self.methods["proto"], len(self.protos)),
            (self.methods["name"], strings),
            (self.classes["type"], types),
        ):
            if len(indices) and indices.max() >= bound:
                raise Unread("damaged", "a table points outside the file or outside another table")

    @cached_property
    def _bytes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    def strings(self, indices: Indices) -> list[str]:
        """Each is cut at 256 bytes, so that strings which overlap cannot multiply the file."""
        if not len(indices):
            return []
        starts = self.string_offsets[indices].astype(np.int64) + 1
        for _ in range(4):  # a length of up to five bytes comes first
            starts += self._bytes.take(starts - 1, mode="clip") >> 7
        data = self.data
        texts = [data[at : at + _LONGEST_STRING].partition(b"\0")[0] for at in starts.tolist()]
        return b"\0".join(texts).decode(errors="replace").split("\0")

    @cached_property
    def type_names(self) -> list[str]:
        """Descriptors, such as `Ljava/lang/String;`, `[B` and `I`."""
        return self.strings(self.types)

    @cached_property
    def is_defined(self) -> NDArray[np.bool_]:
        """By type: whether this file holds the class, or only refers to it."""
        defined = np.zeros(len(self.types), np.bool_)
        defined[self.classes["type"]] = True
        return defined

    def parameter_counts(self) -> NDArray[np.uint16]:
        """By prototype."""
        lists = self.protos["parameters"][:_MOST_TYPES]
        counts = self._bytes[lists] | self._bytes[lists + 1].astype(np.uint16) << 8
        return np.where(lists == 0, 0, counts).astype(np.uint16)

    def literals(self, prefixes: tuple[str, ...], most: int) -> list[str]:
        """Strings of under 128 characters that begin in one of these ways and name no field or method."""
        is_initial = np.zeros(256, np.bool_)
        is_initial[[ord(prefix[0]) for prefix in prefixes]] = True
        wanted = (self._bytes[self.string_offsets] < 128) & is_initial[self._bytes[1:][self.string_offsets]]
        wanted[self.fields["name"]] = wanted[self.methods["name"]] = False
        return [text for text in self.strings(np.flatnonzero(wanted)[:most]) if text.startswith(prefixes)]

    def mentions(self, text: bytes) -> bool:
        """Whether the text is part of any string."""
        if not len(self.string_offsets):
            return False
        first, last = int(self.string_offsets.min()), int(self.string_offsets.max())
        return self.data.find(text, first, self.data.find(b"\0", last + 1) % (len(self.data) + 1)) >= 0


def read_dex(data: Buffer) -> Iterator[Dex]:
    """The one set of tables of an ordinary DEX file, or each of a container's."""
    start = 0
    for _ in range(_MOST_IN_CONTAINER):
        dex = Dex(data, start)
        yield dex
        start += max(dex.size, _HEADER_SIZE)
        if data[4:7] < _FIRST_CONTAINER_VERSION or start >= len(data):
            return
    raise Unread("limit", f"the DEX container holds more than {_MOST_IN_CONTAINER} files")
