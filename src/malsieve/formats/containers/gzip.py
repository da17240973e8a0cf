"""Gzip (RFC 1952). The header is read here, so that a wrong checksum costs none of the content."""

import re
from collections.abc import Generator

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import decoded_name
from malsieve.formats.containers._shared.single_file import inner_name, unpack_streams
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Decompressed, Slice, fields

_MAGIC = re.compile(rb"\x1f\x8b\x08")
_HAS_HEADER_CRC, _HAS_EXTRA, _HAS_NAME, _HAS_COMMENT = 2, 4, 8, 16


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    name, _ = _header(sample.data, 0)
    yield from unpack_streams(sample, name or inner_name(sample), _MAGIC, _read)


def _header(data: Data, at: int) -> tuple[str, int]:
    (flags,) = fields("3xB6x", data, at)
    at += 10
    if flags & _HAS_EXTRA:
        at += 2 + fields("<H", data, at)[0]
    name = decoded_name(data[at : at + 1024]) if flags & _HAS_NAME else ""
    for text in (_HAS_NAME, _HAS_COMMENT):
        if flags & text:
            at = data.find(b"\0", at) + 1 or len(data)
    return name, at + (2 if flags & _HAS_HEADER_CRC else 0)


def _read(data: Data, at: int) -> Generator[bytes, None, int]:
    _, start = _header(data, at)
    stream, crc = Decompressed(Slice(data, start)), 0
    for chunk in stream:
        crc = zlib_ng.crc32(chunk, crc)
        yield chunk
    end = start + (stream.used or 0)
    if fields("<I4x", data, end) != (crc,):
        raise Unread("damaged", "the content does not match its checksum")
    return end + 8
