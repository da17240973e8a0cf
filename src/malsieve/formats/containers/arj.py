"""ARJ. Its methods 1 to 3 are LHA's -lh7- with a smaller window, so libarchive decodes them in disguise."""

import struct
from collections.abc import Iterable
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.core.report import Gap
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.containers._shared.findings import decoded_name, leftover
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, checked, exactly, fields

_GARBLED, _SPLIT = 0x01, 0x0C
_FOLDER = 3


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    header, at = _header(data, _header(data, 0)[1])
    while header:
        name_at, flags, method, kind, packed_size, size, crc = fields("<B3xBBB5xIII", header)
        name = decoded_name(header[name_at:])
        if flags & _GARBLED:
            yield Gap("encrypted", f"{name} is encrypted")
        elif method > 3:
            yield Gap("unsupported", f"{name}: ARJ compression method {method}")
        elif kind != _FOLDER or packed_size:
            packed = Slice(data, at, at + packed_size)
            yield Member(name, checked(_decompressed(packed, size) if method else packed, crc))
        if flags & _SPLIT:
            yield Gap("unsupported", f"{name} is split across volumes")
        header, at = _header(data, at + packed_size)
    yield from leftover(data, at)


def _header(data: Data, at: int) -> tuple[bytes, int]:
    """The basic header, which is empty at the end of the archive, and the offset past its extensions."""
    magic, size = fields("<2sH", data, at)
    if magic != b"\x60\xea":
        raise Unread("damaged", f"the ARJ header at offset {at:,} is corrupt")
    if not size:
        return b"", at + 4
    header = data[at + 4 : at + 4 + size]
    at += size + 8
    while extension := fields("<H", data, at)[0]:
        at += extension + 6
    return header, at + 2


def _decompressed(packed: Slice, size: int) -> Iterable[bytes]:
    header = struct.pack("<5sIIIBBB1sH", b"-lh7-", packed.stop - packed.start, size, 0, 0x20, 0, 1, b"f", 0)
    disguised = chain([bytes([len(header), sum(header) & 0xFF]) + header], packed, [b"\0"])
    return exactly(libarchive.only_content(disguised, "lha"), size)  # stops short of LHA's own checksum
