"""The UDF directory tree of a disc image (ECMA-167), for the plain partitions that image makers write."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice, fields, gathered

SECTOR = 2048
_ANCHOR, _PARTITION, _VOLUME, _FILE_SET, _NAME, _FILE, _EXTENDED_FILE = 2, 5, 6, 256, 257, 261, 266
_IS_FOLDER, _IS_DELETED, _IS_PARENT = 0x2, 0x4, 0x8
_SHORT, _LONG, _INLINE = 0, 1, 3


class File(NamedTuple):
    name: str
    extents: tuple[tuple[int, int], ...]  # where each starts and stops in the image


def files(data: Data) -> Iterator[File]:
    base, file_set = _volume(data)
    folders = [("", _descriptor(data, base + file_set * SECTOR, _FILE_SET, "404xI")[0])]
    visited = set()
    while folders:
        path, block = folders.pop()
        if block in visited:
            continue
        visited.add(block)
        listing = gathered(chain(*(Slice(data, *part) for part in _extents(data, base, block))), 64 * MIB)
        for name, flags, child in _names(listing):
            if not flags & _IS_FOLDER:
                yield File(path + name, _extents(data, base, child))
            else:
                folders.append((f"{path[-4096:]}{name}/", child))


def _descriptor(data: Data, at: int, tag: int, layout: str) -> tuple[int, ...]:
    if fields("<H", data, at) != (tag,):
        raise Unread("damaged", "a UDF descriptor is corrupt")
    return fields(f"<{layout}", data, at)


def _volume(data: Data) -> tuple[int, int]:
    """The offset of the partition, and the block in it that describes the file set."""
    size, first = _descriptor(data, 256 * SECTOR, _ANCHOR, "16xII")
    places = {fields("<H", data, at)[0]: at for at in range(first * SECTOR, first * SECTOR + size, SECTOR)}
    (start,) = _descriptor(data, places.get(_PARTITION, -1), _PARTITION, "188xI")
    block, file_set, maps, kind = _descriptor(data, places.get(_VOLUME, -1), _VOLUME, "212xI36xI12xI168xB")
    if (block, maps, kind) != (SECTOR, 1, 1):
        raise Unread("unsupported", "the volume has metadata, virtual or several partitions")
    return start * SECTOR, file_set


def _names(listing: bytes) -> Iterator[tuple[str, int, int]]:
    at = 0
    while at < len(listing):
        flags, name_size, block, skipped = _descriptor(listing, at, _NAME, "18xBB4xI8xH")
        name_at = at + 38 + skipped
        raw = listing[name_at : name_at + name_size]
        at = name_at + name_size + -(name_at + name_size) % 4
        if not flags & (_IS_DELETED | _IS_PARENT):
            yield raw[1:].decode("utf-16-be" if raw[:1] == b"\x10" else "latin-1", "replace"), flags, block


def _extents(data: Data, base: int, block: int) -> tuple[tuple[int, int], ...]:
    at = base + block * SECTOR
    tag, fixed = (_EXTENDED_FILE, 216) if fields("<H", data, at) == (_EXTENDED_FILE,) else (_FILE, 176)
    flags, attributes_size, size = _descriptor(data, at, tag, f"34xH{fixed - 44}xII")
    start = at + fixed + attributes_size
    if flags & 7 not in (_SHORT, _LONG, _INLINE) or start + size > at + SECTOR:
        raise Unread("damaged", "a UDF file entry is corrupt")
    if flags & 7 == _INLINE:
        return ((start, start + size),)
    extents = []
    for place in range(start, start + size, 8 if flags & 7 == _SHORT else 16):
        length, first = fields("<II", data, place)
        if length >> 30:
            raise Unread("unsupported", "a UDF file is sparse, or in very many pieces")
        if length:
            extents.append((base + first * SECTOR, base + first * SECTOR + length))
    return tuple(extents)
