"""Zip, and all that is built on it, read both ways: by its central directory and by its local headers."""

from collections.abc import Callable, Generator

from malsieve.core.report import Evidence, Gap
from malsieve.formats.containers._shared.findings import leftover, note
from malsieve.formats.containers.zip.content import Content
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import exactly, fields
from malsieve.formats.zip_directory import (
    APK_SIGNATURES,
    DEFLATED,
    ENCRYPTED,
    LOCAL,
    SIZES_FOLLOW,
    STORED,
    Directory,
    Entry,
    android_directory,
    central_entries,
    find_directory,
    local_entry,
)

AsRead = Callable[[Entry, Entry], Entry]
"""From an entry's central and local records to the one that Android acts on."""

_DESCRIPTOR = b"PK\x07\x08"


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    return unpack_zip(sample, unpacking)


def unpack_zip(sample: Sample, unpacking: Unpacking, as_read: AsRead | None = None) -> Unpacked:
    return _Archive(sample.data, unpacking.passwords, as_read).unpack()


class _Archive:
    def __init__(self, data: Data, passwords: tuple[str, ...], as_read: AsRead | None) -> None:
        self._data, self._passwords, self._as_read = data, passwords, as_read
        self._covered: list[tuple[int, int]] = []
        self._names: set[bytes] = set()
        self._readings: set[tuple[int, int, int, int]] = set()
        # Entries that share their bytes could have the same input read without end.
        self._input_left = 4 * len(data) + (1 << 20)

    def unpack(self) -> Unpacked:
        if directory := (android_directory if self._as_read else find_directory)(self._data):
            yield from self._listed(directory)
        else:
            yield Gap("damaged", "the zip has no central directory")
        if self._data[:4] in (_DESCRIPTOR, b"PK00"):  # marks the first part of a split archive
            self._covered.append((0, 4))
        reached = 0
        for start, stop in sorted([*self._covered, (len(self._data), len(self._data))]):
            if start > reached:
                yield from self._unlisted(reached, start)
            elif start < min(reached, len(self._data)):
                yield note("overlapping-entries", f"entries share the bytes at offset {start:,}", start)
            reached = max(reached, stop)
        if self._input_left < 0:
            yield Gap("limit", "too many entries share the same bytes, as in a zip bomb")

    def _listed(self, directory: Directory) -> Unpacked:
        count, reached = 0, directory.start
        for entry, reached in central_entries(self._data, directory, bool(self._as_read)):  # noqa: B007
            count += 1
            yield from self._entry(entry, directory.shift)
        if count < directory.count and directory.count != 0xFFFF:
            yield Gap("damaged", f"the central directory holds {count:,} of its {directory.count:,} entries")
        elif (count - directory.count) & 0xFFFF and directory.count != 0xFFFF:
            yield note("entry-count", f"{count:,} entries are listed, but {directory.count:,} are declared")
        start = _before_apk_signatures(self._data, directory.start)
        self._covered += [(start, min(reached, directory.stop)), (directory.stop, directory.end)]
        comment = self._data[directory.stop + 22 : directory.end]
        if holds_file(comment):
            yield Member("(comment)", [comment])

    def _entry(self, central: Entry, shift: int) -> Unpacked:
        found = local_entry(self._data, central.offset) or local_entry(self._data, central.offset - shift)
        if not found:
            yield Gap("damaged", f"{central.name}: its local header is missing")
            return
        local, start = found
        if central.raw_name in self._names:
            yield note("duplicate-name", f"more than one entry is named {central.name}", local.offset)
        self._names.add(central.raw_name)
        readings = [self._as_read(central, local) if self._as_read else central]
        if not self._as_read and (differences := _differences(central, local)):
            detail = f"{central.name}: the local header and the directory differ in {', '.join(differences)}"
            yield note("header-mismatch", detail, local.offset)
            readings.append(_with_sizes(local, central) if local.flags & SIZES_FOLLOW else local)
        stop = start
        for reading in readings:
            stop = max(stop, (yield from self._read(reading, start, (central.crc, local.crc))))
        may_end_sooner = not self._as_read and local.flags & SIZES_FOLLOW and local.method == STORED
        if may_end_sooner and self._input_left >= 0:
            # A streaming reader ends the entry at the first descriptor that fits, and goes on from there.
            streamed = _with_descriptor(self._data, local, start, stop)
            self._input_left -= min(streamed.packed_size, len(self._data) - start)
            if start + streamed.packed_size < stop <= len(self._data):
                yield note(
                    "size-mismatch", f"{central.name} ends sooner for a streaming reader", local.offset
                )
                stop = yield from self._read(streamed, start, ())
        self._covered.append((local.offset, _past_descriptor(self._data, local, stop)))

    def _read(
        self, entry: Entry, start: int, crcs: tuple[int, ...]
    ) -> Generator[Member | Gap | Evidence, None, int]:
        """Returns where the entry's bytes really end."""
        reading = (start, entry.method, entry.flags & ENCRYPTED, entry.packed_size)
        if reading in self._readings or self._input_left < 0 or _is_folder(self._data, entry, start):
            return start + entry.packed_size
        self._readings.add(reading)
        content = Content(self._data, entry, start, self._passwords)
        name = entry.name
        yield Member(name, content)
        self._input_left -= min(content.stop, len(self._data)) - start
        if content.only_claims_encryption:
            yield note("false-encryption", f"{name} is marked as encrypted, but is not", entry.offset)
        if content.crc is not None and content.size > entry.size > 0:
            yield note("size-mismatch", f"{name} is longer than its stated size", entry.offset)
            yield Member(f"{name} (cut to its stated size)", exactly(content, entry.size))
        elif content.crc is not None and crcs and content.crc not in crcs:
            yield Gap("damaged", f"{name}: the content does not match its checksum")
        return content.stop

    def _unlisted(self, start: int, stop: int) -> Unpacked:
        """What lies between the listed entries: another whole zip, entries left out of the list, or junk."""
        data = self._data
        if stop - start < len(data) and find_directory(data, start, stop):
            yield from leftover(data, start, stop)
            return
        while self._input_left >= 0 and (at := data.find(LOCAL, start, stop)) >= 0:
            found = local_entry(data, at)
            if not found:
                break
            yield from leftover(data, start, at)
            local, content_start = found
            if not (local.raw_name or local.packed_size or local.flags or local.method):
                start = content_start  # Android's build tools fill holes with such headers
                continue
            yield note("unlisted-entry", f"{local.name} is not in the central directory", at)
            if local.flags & SIZES_FOLLOW:
                sized = _with_descriptor(data, local, content_start, len(data))
                end = yield from self._read(sized, content_start, ())
            else:
                end = yield from self._read(local, content_start, (local.crc,))
            start = _past_descriptor(data, local, end)
        yield from leftover(data, start, stop)


def _differences(central: Entry, local: Entry) -> list[str]:
    sizes_differ = (central.packed_size, central.size) != (local.packed_size, local.size)
    differs = {
        "name": central.raw_name != local.raw_name,
        "method": central.method != local.method,
        "encryption": (central.flags ^ local.flags) & ENCRYPTED,
        "size": sizes_differ and not local.flags & SIZES_FOLLOW,
    }
    return [field for field, is_different in differs.items() if is_different]


def _with_sizes(local: Entry, central: Entry) -> Entry:
    return local._replace(crc=central.crc, packed_size=central.packed_size, size=central.size)


def _with_descriptor(data: Data, local: Entry, start: int, stop: int) -> Entry:
    """With the sizes that follow the content: those of the first descriptor that states its own distance."""
    if local.method == DEFLATED and not local.flags & ENCRYPTED:
        return local  # deflate ends by itself
    at = start - 1
    while 0 <= (at := data.find(_DESCRIPTOR, at + 1, stop)) <= len(data) - 16:
        crc, packed_size, size = fields("<4xIII", data, at)
        if packed_size == at - start:
            return local._replace(crc=crc, packed_size=packed_size, size=size)
    return local._replace(packed_size=stop - start)


def _past_descriptor(data: Data, local: Entry, stop: int) -> int:
    if not local.flags & SIZES_FOLLOW:
        return stop
    if data[stop : stop + 4] == _DESCRIPTOR:
        stop += 4
    is_wide = data[stop + 12 : stop + 14] != b"PK" and data[stop + 20 : stop + 22] == b"PK"
    return stop + (20 if is_wide else 12)


def _is_folder(data: Data, entry: Entry, start: int) -> bool:
    """A name that ends in a slash proves nothing: such entries can hold content."""
    if not entry.raw_name.endswith(b"/") or entry.size:
        return False
    return data[start : start + 2] in (b"PK", b"\x03\0") and entry.packed_size <= 2


def _before_apk_signatures(data: Data, directory_start: int) -> int:
    if directory_start >= 32 and data[directory_start - 16 : directory_start] == APK_SIGNATURES:
        size = data[directory_start - 24 : directory_start - 16]
        start = directory_start - 8 - int.from_bytes(size, "little")
        if start >= 0 and data[start : start + 8] == size:
            return start
    return directory_start
