"""Archives and programs that were put inside or behind another file.

Archivers search for their own signatures, so a picture with a zip behind it opens as both. A signature
alone may be chance, and so each find has to pass a check of its format's own.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import note
from malsieve.formats.member import Member, Unpacked
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice, fields
from malsieve.formats.zip_directory import END_REACH, LOCAL, central_entries, find_directory

_Extent = tuple[int, int]
_Measure = Callable[[Data, int], _Extent | None]
_SHORT_TAIL = 4096
_MOST_SIGNATURES = 20_000


def carved(data: Data, start: int = 0, stop: int | None = None, taken: Iterable[Slice] = ()) -> Unpacked:
    """`taken` holds ranges that are members already."""
    stop = len(data) if stop is None else stop
    if data.find(b"\0", start, stop) < 0:  # each of these formats has one, and text has none
        return
    found = [(*extent, "zip") for extent in _zips(data, start, stop)]
    for kind, (signature, measure) in _SIGNED.items():
        found += [(*extent, kind) for extent in _extents(data, start, stop, signature, measure)]
    if found:
        yield from _members(data, found, taken)


def last_zip(data: Data, stop: int | None = None, taken: Iterable[Slice] = ()) -> Unpacked:
    """The zip that a reader would find by searching back from the end of the file."""
    if extent := next(_zips(data, max(0, len(data) - END_REACH), len(data) if stop is None else stop), None):
        yield from _members(data, [(*extent, "zip")], taken)


def _members(data: Data, found: list[tuple[int, int, str]], taken: Iterable[Slice]) -> Unpacked:
    members = sorted((part.start, part.stop) for part in taken)
    reached = 0
    for first, last, kind in sorted(found, key=lambda find: (find[0], -find[1])):
        before = bisect_right(members, (first, len(data)))
        is_taken = before and members[before - 1][1] >= last - _SHORT_TAIL and members[before - 1][1] > first
        if not is_taken and last > reached and last - first < len(data):
            reached = last
            yield note("embedded-file", f"a {kind} file starts at offset {first:,}", first)
            yield Member(f"({kind} at {first})", Slice(data, first, last), skippable=True)


def _zips(data: Data, start: int, stop: int) -> Iterator[_Extent]:
    """Each whole zip whose end record lies in the range, last first."""
    while directory := find_directory(data, start, stop):
        offsets = [entry.offset for entry, _ in central_entries(data, directory)]
        sound = [at for at in offsets if at >= 0 and data[at : at + 4] == LOCAL]
        # In mid-file, missing entries mean that the host has cut its own framing into the archive.
        if sound and (len(sound) == len(offsets) or directory.end == len(data)):
            yield min(sound), directory.end
        stop = min([directory.start, *sound])


def _extents(
    data: Data, start: int, stop: int, signature: re.Pattern[bytes], measure: _Measure
) -> Iterator[_Extent]:
    for _ in range(_MOST_SIGNATURES):
        found = signature.search(data, start, stop)
        if not found:
            return
        start = found.start() + 1
        with suppress(Unread):
            if extent := measure(data, found.start()):
                first, last = extent
                start = max(start, last)
                yield first, last
    raise Unread("limit", f"it holds over {_MOST_SIGNATURES:,} signatures of other files")


def _seven_zip(data: Data, at: int) -> _Extent | None:
    crc, header_at, header_size = fields("<8xIQQ4x", data, at)
    is_sound = crc == zlib_ng.crc32(data[at + 12 : at + 32])
    return (at, min(len(data), at + 32 + header_at + header_size)) if is_sound else None


def _rar(data: Data, at: int) -> _Extent | None:
    if data[at + 6 : at + 8] == b"\1\0":
        crc, size = fields("<8xIB", data, at)
        is_sound = crc == zlib_ng.crc32(data[at + 12 : at + 13 + size])
    else:
        crc, kind, size = fields("<7xHB2xH", data, at)
        is_sound = kind == 0x73 and crc == zlib_ng.crc32(data[at + 9 : at + 7 + min(size, 256)]) & 0xFFFF
    return (at, len(data)) if is_sound else None


def _cabinet(data: Data, at: int) -> _Extent | None:
    size, files_at, version = fields("<8xI4xI4xH", data, at)
    return (at, at + size) if version == 0x0103 and 44 <= files_at < size <= len(data) - at else None


def _program(data: Data, header: int) -> _Extent | None:
    """Found by its PE header, since `MZ` is too short to search for."""
    at = header
    while (at := data.rfind(b"MZ", max(0, header - 1024), at)) >= 0:
        if fields("<60xI", data, at) == (header - at,):
            break
    else:
        return None
    sections, optional_size, magic = fields("<6xH12xH2xH", data, header)
    if not 0 < sections <= 96:
        return None
    table = header + 24 + optional_size
    parts = [fields("<16xII", data, table + 40 * n) for n in range(sections)]
    parts.append(fields("<II", data, header + (152 if magic == 0x10B else 168)))  # the certificates
    end = max(table + 40 * sections, *(at + sum(part) for part in parts))
    if end > len(data) + _SHORT_TAIL:
        return None  # the headers alone, as a memory dump or a compressor's first literals show them
    return at, len(data) if end + _SHORT_TAIL > len(data) else end


_SIGNED: dict[str, tuple[re.Pattern[bytes], _Measure]] = {
    "7z": (re.compile(rb"7z\xbc\xaf\x27\x1c"), _seven_zip),
    "rar": (re.compile(rb"Rar!\x1a\x07"), _rar),
    "cab": (re.compile(rb"MSCF\0\0\0\0"), _cabinet),
    "pe": (re.compile(rb"PE\0\0.{20}\x0b[\1\2]", re.DOTALL), _program),
}
