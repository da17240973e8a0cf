"""A quick reader for the resource tree: types, then names, then languages."""

import re
import struct
from collections.abc import Iterator

import pefile

from malsieve.formats.pe.image import Image, Odd, require
from malsieve.formats.pe.view import Pe, Resource
from malsieve.formats.span import Span

_HIGH_BIT = 0x8000_0000
_MAX_ENTRIES = 4096
_RT_VERSION = 16
_BLOCK_HEAD = struct.Struct("<3H")
_KEY = re.compile(rb"((?:[\x01-\x7f]\0){0,100})\0\0")
_VERSION_KEY, _STRINGS_KEY, _VARIABLES_KEY = (
    key.encode("utf-16-le") for key in ("VS_VERSION_INFO", "StringFileInfo", "VarFileInfo")
)
_FIXED_INFO_END = 92


def read_resources(image: Image, pe: Pe) -> None:
    tree = _Tree(image, pe.directories["RESOURCE"].address)
    resources = []
    version_blocks = []
    for type_, type_id, names in tree.entries(0, _HIGH_BIT):
        for position, (name, _, languages) in enumerate(tree.entries(names, _HIGH_BIT)):
            for _, language, leaf in tree.entries(languages, 0):
                require(language < _HIGH_BIT)
                rva, size = image.unpack("<II8x", tree.root + leaf)
                offset, _ = image.locate(rva)
                tree.size += size
                resources.append(Resource(type_, name, language, Span.within(pe.file_size, offset, size)))
                if type_id & 0xFFFF == _RT_VERSION and position == 0:
                    version_blocks.append((rva, size))
    require(tree.size <= pe.file_size)
    for rva, size in version_blocks:
        _VersionBlock(image, rva, size).check()
    pe.resources = resources


class _Tree:
    def __init__(self, image: Image, root: int) -> None:
        self.image, self.root = image, root
        self.entries_left: int = pefile.MAX_RESOURCE_ENTRIES
        self.size = 0  # of all names and leaves, which outgrows the file only where they overlap

    def entries(self, offset: int, branch_bit: int) -> Iterator[tuple[str | int, int, int]]:
        """Each entry's name, its raw id, and the offset of its child, which must be of the expected kind."""
        count = sum(self.image.unpack("<12xHH", self.root + offset))
        self.entries_left -= count
        require(count <= _MAX_ENTRIES and self.entries_left >= 0)
        previous_name = range(0)
        for id_, child in struct.iter_unpack("<II", self.image.read(self.root + offset, 16 + 8 * count)[16:]):
            require(child & _HIGH_BIT == branch_bit)
            name = id_
            if id_ & _HIGH_BIT:
                rva = self.root + id_ - _HIGH_BIT
                require(rva not in previous_name)
                name = self._name(rva)
                previous_name = range(rva + 1, rva + len(name) + 1)
            yield name, id_, child - branch_bit

    def _name(self, rva: int) -> str:
        (length,) = self.image.unpack("<H", rva)
        require(length <= 512)
        self.size += length
        name = self.image.read(rva + 2, 2 * length).decode("utf-16-le", "replace")
        require(name.isascii() and "\0" not in name)
        return name


class _VersionBlock:
    """Follows pefile's path through VS_VERSIONINFO, only to learn whether it would complain."""

    def __init__(self, image: Image, rva: int, size: int) -> None:
        require(rva % 4 == 0 and _FIXED_INFO_END <= size <= 0xFFFF)
        image.locate(rva, size)
        self.size = size
        self.heads_left = size // 8  # more than that, and blocks overlap
        self.bytes = image.read_up_to(rva, size + 8)  # the last value's terminator may lie just outside

    def check(self) -> None:
        length, _, key, _ = self._head(0)
        require(key == _VERSION_KEY)
        offset = _FIXED_INFO_END
        while True:
            child_length, is_parent, key, body = self._head(offset)
            if is_parent and key.startswith(_STRINGS_KEY):
                self._check_string_tables(body, child_length)
            elif is_parent and key.startswith(_VARIABLES_KEY):
                self._head(body)
            offset = _aligned(offset + child_length)
            if child_length == 0 or offset >= length:
                return

    def _check_string_tables(self, table: int, end: int) -> None:
        """`end` is the parent's length, which pefile takes for an offset."""
        while True:
            table_length, _, _, entry = self._head(table)
            while entry < table + table_length:
                entry_length, _, _, value = self._head(entry)
                require(entry_length and self.bytes.find(b"\0\0\0", value) >= 0)
                entry = _aligned(entry + entry_length)
            table = _aligned(table + table_length)
            if table_length == 0 or table >= end:
                return

    def _head(self, offset: int) -> tuple[int, bool, bytes, int]:
        """A block's length, whether it holds blocks and no value, its key, and where its body starts."""
        key = _KEY.match(self.bytes, offset + _BLOCK_HEAD.size)
        self.heads_left -= 1
        if key is None or offset + _BLOCK_HEAD.size > self.size or self.heads_left < 0:
            raise Odd
        length, value_length, kind = _BLOCK_HEAD.unpack_from(self.bytes, offset)
        return length, kind < 2 and value_length == 0, key[1], _aligned(key.end())


def _aligned(offset: int) -> int:
    return offset + 3 & ~3
