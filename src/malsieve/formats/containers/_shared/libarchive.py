"""The formats that the system's libarchive reads for us."""

import ctypes
import logging
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from typing import Any

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import decoded_name
from malsieve.formats.member import Member
from malsieve.formats.streams import CHUNK, DataFile

_UNSUPPORTED = re.compile("unsupported|not supported|unavailable|multivolume", re.IGNORECASE)


@cache
def _library() -> Any:
    logging.getLogger("libarchive").disabled = True  # what it warns of comes back as a gap
    try:
        import libarchive
    except (OSError, AttributeError, TypeError):  # how its loader fails on Linux, macOS and Windows
        return None
    return libarchive


def members(source: Iterable[bytes] | DataFile, kind: str, compression: str = "none") -> Iterator[Member]:
    """`kind` and `compression` are libarchive's names. Only a DataFile lets it seek."""
    library = _library()
    if library is None:
        raise Unread("unsupported", "opening this needs the libarchive library, which is not installed")
    feed = _Feed(source)

    def seek(archive: int, context: int, offset: int, whence: int) -> int:
        return (
            source.seek(offset, whence) if isinstance(source, DataFile) else int(library.ffi.ARCHIVE_FAILED)
        )

    try:
        with library.custom_reader(feed.read, kind, compression, seek_func=seek) as archive:
            for entry in archive:
                if not entry.isdir or entry.size:
                    name = entry.pathname or ""
                    name = decoded_name(name) if isinstance(name, bytes) else name
                    yield Member(name, _content(library, archive._pointer))
    except library.ArchiveError as error:
        raise feed.fault or _fault(error.msg) from error
    except ValueError as error:  # this build lacks the format
        raise Unread("unsupported", f"the installed libarchive cannot open this ({error})") from error
    if feed.fault:
        raise feed.fault


def only_content(source: Iterable[bytes], kind: str, compression: str = "none") -> Iterator[bytes]:
    """The content of the first member."""
    for member in members(source, kind, compression):
        yield from member.chunks
        return


def _content(library: Any, archive: Any) -> Iterator[bytes]:
    """Block by block, since the call that fills a buffer drops all of it at a fault."""
    ffi = library.ffi
    block, size, offset = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.c_longlong()
    while True:
        try:
            status = ffi.read_data_block(archive, *map(ctypes.byref, (block, size, offset)))
        except library.ArchiveError as error:
            raise _fault(error.msg) from error
        if status == ffi.ARCHIVE_WARN:
            raise _fault(ffi.error_string(archive))
        for at in range(0, size.value if block.value else 0, CHUNK):
            yield ctypes.string_at((block.value or 0) + at, min(CHUNK, size.value - at))
        if status == ffi.ARCHIVE_EOF:
            return
        size.value = 0


def _fault(message: str | bytes | None) -> Unread:
    text = decoded_name(message) if isinstance(message, bytes) else message or "the archive is corrupt"
    if "ncrypt" in text:
        return Unread("encrypted", text)
    return Unread("unsupported" if _UNSUPPORTED.search(text) else "damaged", text)


class _Feed:
    """libarchive's read callback. An exception cannot cross C, so a fault is kept for later."""

    def __init__(self, source: Iterable[bytes] | DataFile) -> None:
        if isinstance(source, DataFile):
            self._next = partial(source.read, 1 << 16)
        else:
            self._next = partial(next, filter(None, source), b"")
        self._lent = b""  # must outlive the call that hands it over
        self.fault: Unread | None = None

    def read(self, archive: int, context: int, buffer: Any) -> int:
        try:
            self._lent = self._next()
        except Unread as fault:
            self.fault, self._lent = fault, b""
        buffer[0] = ctypes.cast(ctypes.c_char_p(self._lent), ctypes.c_void_p)
        return len(self._lent)
