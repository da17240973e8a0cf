"""A zip's two tables of contents, as written: the central directory and the local headers.

Nothing here judges a field, so that each caller can be as lenient as the reader that it stands in for.
Layouts follow PKWARE's APPNOTE.TXT.
"""

import mmap
import struct
from collections.abc import Iterator
from typing import NamedTuple

_Data = bytes | mmap.mmap

LOCAL = b"PK\x03\x04"
CENTRAL = b"PK\x01\x02"
END = b"PK\x05\x06"
APK_SIGNATURES = b"APK Sig Block 42"  # ends the block that an app keeps just before its central directory
END_REACH = 22 + 0xFFFF  # how far from the end of the file most readers look for the end record

STORED, DEFLATED = 0, 8
ENCRYPTED, SIZES_FOLLOW = 0x1, 0x8

_LOCAL = struct.Struct("<6xHHH2xIIIHH")
_CENTRAL = struct.Struct("<8xHHH2xIIIHHH8xI")
_END = struct.Struct("<8xHHIIH")
_END64 = struct.Struct("<32xQQQ")
_LOCATOR64 = struct.Struct("<8xQ4x")
_IN_ZIP64 = 0xFFFFFFFF


class Entry(NamedTuple):
    raw_name: bytes
    flags: int
    method: int
    time: int
    crc: int
    packed_size: int
    size: int
    extra: bytes
    offset: int  # of the local header, in the file

    @property
    def name(self) -> str:
        """Many writers use UTF-8 without setting its flag."""
        try:
            return self.raw_name.decode()
        except UnicodeDecodeError:
            return self.raw_name.decode("cp437")

    def extra_field(self, wanted: int) -> bytes | None:
        at = 0
        while at + 4 <= len(self.extra):
            tag, size = struct.unpack_from("<HH", self.extra, at)
            if tag == wanted:
                return self.extra[at + 4 : at + 4 + size]
            at += 4 + size
        return None


class Directory(NamedTuple):
    """Where the central directory lies."""

    start: int
    stop: int  # where the end records begin
    end: int  # just past the archive's comment
    count: int  # type: ignore[assignment]  # entries, as declared
    shift: int  # to add to stored offsets: not 0 where bytes were put before the archive, or cut from it


def find_directory(data: _Data, floor: int = 0, ceiling: int | None = None) -> Directory | None:
    """Follows the last end record in that range that points at a directory."""
    at = len(data) if ceiling is None else ceiling
    while (at := data.rfind(END, floor, at)) >= 0:
        if at + _END.size <= len(data) and (directory := _directory_of(data, at)):
            return directory
    return None


def android_directory(data: _Data, floor: int = 0) -> Directory | None:
    """The directory that Android reads, which is the one at the offset that the last end record states.

    Archivers count back from that record, or go by a Zip64 record before it, so a decoy can show them
    other entries. Android's libziparchive turns to Zip64 only where a field is at its maximum. Where it would
    find no directory at all, this gives the archivers'.
    """
    theirs = find_directory(data, floor)
    stop = data.rfind(END, max(0, len(data) - END_REACH), max(0, len(data) - _END.size + len(END)))
    if stop < 0:
        return theirs
    count_on_disk, count, size, start, comment_size = _END.unpack_from(data, stop)
    is_saturated = _IN_ZIP64 in (size, start) or 0xFFFF in (count, count_on_disk, comment_size)
    if is_saturated and _follows_zip64_locator(data, stop):
        (record,) = _LOCATOR64.unpack_from(data, stop - _LOCATOR64.size)
        if record + _END64.size <= stop:
            count, size, start = _END64.unpack_from(data, record)
    is_same = theirs and (theirs.start, theirs.shift) == (start, 0) and theirs.stop >= min(start + size, stop)
    if is_same or start >= stop or data[start : start + 4] != CENTRAL:
        return theirs
    return Directory(start, stop, min(len(data), stop + _END.size + comment_size), count, 0)


def _follows_zip64_locator(data: _Data, end_record: int) -> bool:
    locator = end_record - _LOCATOR64.size
    return locator >= 0 and data[locator : locator + 4] == b"PK\x06\x07"


def _directory_of(data: _Data, stop: int) -> Directory | None:
    _, count, size, offset, comment_size = _END.unpack_from(data, stop)
    end = min(len(data), stop + _END.size + comment_size)
    if stop >= 76 and _follows_zip64_locator(data, stop):
        record = data.rfind(b"PK\x06\x06", max(0, stop - 1024), stop - 72)
        if record >= 0:
            stop = record
            count, size, offset = _END64.unpack_from(data, record)
    if stop == size == 0:
        return Directory(0, 0, end, 0, 0)
    for start in (stop - size, offset):
        if 0 <= start < stop and data[start : start + 4] == CENTRAL:
            return Directory(start, stop, end, count, start - offset)
    return None


def central_entries(
    data: _Data, directory: Directory, as_android: bool = False
) -> Iterator[tuple[Entry, int]]:
    """Each entry with the offset just past its record, up to the first record that is malformed."""
    at = directory.start
    while at + _CENTRAL.size <= directory.stop and data[at : at + 4] == CENTRAL:
        flags, method, time, crc, packed, size, name_size, extra_size, comment_size, offset = (
            _CENTRAL.unpack_from(data, at)
        )
        name_at = at + _CENTRAL.size
        extra_at = name_at + name_size
        name, extra = data[name_at:extra_at], data[extra_at : extra_at + extra_size]
        entry = Entry(name, flags, method, time, crc, packed, size, extra, offset)
        if _IN_ZIP64 in (packed, size, offset):
            entry = _widened(entry, as_android)
        if directory.shift:
            entry = entry._replace(offset=entry.offset + directory.shift)
        at = extra_at + extra_size + comment_size
        yield entry, at


def local_entry(data: _Data, offset: int) -> tuple[Entry, int] | None:
    """The entry as its local header has it, with the offset of its content. None where there is no header."""
    if not 0 <= offset <= len(data) - _LOCAL.size or data[offset : offset + 4] != LOCAL:
        return None
    flags, method, time, crc, packed, size, name_size, extra_size = _LOCAL.unpack_from(data, offset)
    extra_at = offset + _LOCAL.size + name_size
    start = extra_at + extra_size
    name = data[offset + _LOCAL.size : extra_at]
    entry = Entry(name, flags, method, time, crc, packed, size, data[extra_at:start], offset)
    return (_widened(entry) if _IN_ZIP64 in (packed, size) else entry), start


def _widened(entry: Entry, as_android: bool = False) -> Entry:
    """With the 64-bit values that the Zip64 field holds for the fields that overflowed.

    Where it has room for all three, with or without a disk number, Android takes all three.
    """
    wide = entry.extra_field(1) or b""
    takes_all = as_android and len(wide) in (24, 28)
    values = iter(struct.unpack_from(f"<{len(wide) // 8}Q", wide))
    size, packed_size, offset = (
        next(values, value) if takes_all or value == _IN_ZIP64 else value
        for value in (entry.size, entry.packed_size, entry.offset)
    )
    return entry._replace(size=size, packed_size=packed_size, offset=offset)


class Listing:
    """Looks names up in the directory that Android would read, by searching it rather than parsing it."""

    def __init__(self, data: _Data) -> None:
        self._data = data
        self._directory = android_directory(data, max(0, len(data) - END_REACH)) or Directory(0, 0, 0, 0, 0)

    def mentions(self, text: bytes) -> bool:
        return self._data.find(text, self._directory.start, self._directory.stop) >= 0

    def entry(self, name: bytes) -> Entry | None:
        data, directory = self._data, self._directory
        at = directory.start + _CENTRAL.size - 1
        while (at := data.find(name, at + 1, directory.stop)) >= 0:
            start = at - _CENTRAL.size
            if data[start : start + 4] == CENTRAL and _CENTRAL.unpack_from(data, start)[6] == len(name):
                return next(central_entries(data, directory._replace(start=start), as_android=True))[0]
        return None
