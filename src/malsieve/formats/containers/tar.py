"""Tar, followed past its end mark and down each way that its sizes can be read."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.core.report import Evidence, Gap
from malsieve.formats.containers._shared.findings import decoded_name, leftover, note, past_zeros
from malsieve.formats.identify import is_tar_header
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import CHUNK, DataFile, Slice

_BLOCK = 512
_NO_CONTENT = b"123456"  # links, devices, folders and FIFOs
_EXTENSIONS = b"xXgLK"  # pax records and GNU's long names, which describe the next entry
_OCTAL = re.compile(rb" *([0-7]*)[ \0]*")
_PAX_RECORD = re.compile(rb"(\d{1,9}) ([^=\n]*)=")


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    return _Archive(sample.data).unpack()


@dataclass
class _Archive:
    data: Data
    starts: list[int] = field(default_factory=lambda: [0])
    visited: set[int] = field(default_factory=set)
    names: set[str] = field(default_factory=set)

    def unpack(self) -> Unpacked:
        while self.starts:
            at = self.starts.pop()
            while at < len(self.data) and at not in self.visited:
                self.visited.add(at)
                at = yield from (self._entry(at) if self._header(at) else self._resume(at))

    def _header(self, at: int) -> tuple[bytes, int] | None:
        """The block at an offset and the size that it states, if it is a header."""
        block = self.data[at : at + _BLOCK]
        if not is_tar_header(block):
            return None
        if block[124] == 0x80:
            return block, int.from_bytes(block[125:136], "big")
        size = _OCTAL.fullmatch(block, 124, 136)
        return (block, int(size[1] or b"0", 8)) if size else None

    def _entry(self, first: int) -> Generator[Member | Gap | Evidence, None, int]:
        at = first
        records: dict[bytes, bytes] = {}
        while (header := self._header(at)) and header[0][156] in _EXTENSIONS:
            block, size = header
            if size > MIB:
                break
            records |= _records(block[156], self.data[at + _BLOCK : at + _BLOCK + size])
            at += _BLOCK + _rounded(size)
        if not header:
            return at
        block, plain_size = header
        start = at + _BLOCK
        name = decoded_name(records.get(b"GNU.sparse.name") or records.get(b"path") or _name(block))
        stated = records.get(b"size", b"")
        size = int(stated) if stated.isdigit() and len(stated) < 20 else plain_size
        has_content = block[156] not in _NO_CONTENT and not name.endswith("/")
        # Readers differ on which size wins, and on whether a folder's or a link's size counts.
        sizes = {size, plain_size if plain_size or self._header(start) else size}
        if size and not has_content and (self._header(start) or start + size > len(self.data)):
            size = 0
        for other in sizes - {size}:
            yield note("size-mismatch", f"{name} can be read as {size:,} or as {other:,} bytes", at)
            if other and has_content:
                yield Member(f"{name} (by its plain header)", Slice(self.data, start, start + other))
            if self._header(start + _rounded(other)):
                self.starts.append(start + _rounded(other))
        if has_content and name in self.names:
            yield note("duplicate-name", f"more than one entry is named {name}", at)
        self.names.add(name)
        if block[156] == ord("S") or any(key.startswith(b"GNU.sparse.") for key in records):
            yield Member(name, _sparse(self.data, first))
            start = _past_sparse_map(self.data, at) if block[156] == ord("S") else start
        elif has_content or size:
            yield Member(name, Slice(self.data, start, start + size))
        return start + _rounded(size)

    def _resume(self, at: int) -> Generator[Member | Gap | Evidence, None, int]:
        """Finds the next header after an end mark or a broken header, as `tar --ignore-zeros` does."""
        data = self.data
        content = past_zeros(data, at)
        if content == len(data):
            return content
        if content < at + _BLOCK:
            yield Gap("damaged", f"the tar header at offset {at:,} is corrupt")
        start = at + (content - at) // _BLOCK * _BLOCK
        resumed = start
        while resumed < len(data) and not self._header(resumed):
            magic = data.find(b"ustar", resumed + 258)
            resumed = magic - 257 if magic >= 0 else len(data)
        yield from leftover(data, start, resumed)
        if resumed < len(data):
            yield note("concatenated", "more entries follow the end of the archive", resumed)
        return resumed


def _rounded(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def _name(block: bytes) -> bytes:
    prefix = block[345:500].partition(b"\0")[0] if block[257:263] == b"ustar\0" else b""
    return prefix + b"/" + block[:100] if prefix else block[:100]


def _records(kind: int, content: bytes) -> dict[bytes, bytes]:
    if kind == ord("L"):
        return {b"path": content}
    records, at = {}, 0
    while kind in b"xX" and (record := _PAX_RECORD.match(content, at)) and int(record[1]):
        at += int(record[1])
        records[record[2]] = content[record.end() : at - 1]
    return records


def _past_sparse_map(data: Data, header: int) -> int:
    at, is_continued = header + _BLOCK, data[header + 482]
    while is_continued and at + _BLOCK <= len(data):
        at, is_continued = at + _BLOCK, data[at + 504]
    return at


def _sparse(data: Data, at: int) -> Iterator[bytes]:
    """A file with its holes put back. There are four dialects, and tarfile knows them all."""
    import tarfile

    file = DataFile(data)
    file.seek(at)
    try:
        with tarfile.open(fileobj=file, mode="r:") as archive:
            entry = archive.next()
            content = archive.extractfile(entry) if entry and entry.isfile() else None
            while content and (chunk := content.read(CHUNK)):
                yield chunk
    except (tarfile.TarError, ValueError, IndexError, OverflowError, OSError, RecursionError) as error:
        raise Unread("damaged", f"the sparse file is corrupt ({error})") from error
