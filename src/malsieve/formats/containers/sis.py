"""Symbian installers, up to Symbian 8."""

from collections.abc import Iterator

from malsieve.core.errors import Unread
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Decompressed, Slice, fields

_RELEASE_6 = 0x10003A12
_UNICODE, _NOT_COMPRESSED = 0x1, 0x8
_FILE, _FILE_PER_LANGUAGE, _OPTIONS, _IF, _ELSE_IF, _ELSE, _END_IF = range(7)


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    release, languages, records, options, at = fields("<4xI10xHH14xH14xI", data)
    is_compressed = release == _RELEASE_6 and not options & _NOT_COMPRESSED
    for _ in range(records):
        (kind,) = fields("<I", data, at)
        if kind in (_FILE, _FILE_PER_LANGUAGE):
            count = languages if kind == _FILE_PER_LANGUAGE else 1
            yield from _files(data, at, count, "utf-16-le" if options & _UNICODE else "cp1252", is_compressed)
            at += 28 + 8 * count + (4 * count + 8 if release == _RELEASE_6 else 0)
        elif kind == _OPTIONS:
            at += 24 + 8 * languages * fields("<4xI", data, at)[0]
        elif kind in (_IF, _ELSE_IF):
            at += 8 + fields("<4xI", data, at)[0]
        elif kind in (_ELSE, _END_IF):
            at += 4
        else:
            raise Unread("damaged", f"the SIS record at offset {at:,} is corrupt")


def _files(data: Data, at: int, count: int, encoding: str, is_compressed: bool) -> Iterator[Member]:
    source_size, source_at, target_size, target_at, *places = fields(f"<12x4I{2 * count}I", data, at)
    name_at, name_size = (target_at, target_size) if target_size else (source_at, source_size)
    name = data[name_at : name_at + min(name_size, 1024)].decode(encoding, "replace")
    for size, start in zip(places[:count], places[count:], strict=True):
        if size and is_compressed:
            yield Member(name, Decompressed(Slice(data, start + 2, start + size)))  # past zlib's header
        elif size:
            yield Member(name, Slice(data, start, start + size))
