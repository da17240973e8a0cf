"""Files and streams to Samples, in bounded memory."""

import mmap
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.engine.source import Source
from malsieve.engine.walk import StrPath, file_source
from malsieve.formats.sample import Sample

MOST_BYTES_HELD = 32 * MIB  # anything larger is mapped from disk

# Without O_NONBLOCK, opening a file that has just become a FIFO would wait for ever.
_OPEN_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)


@contextmanager
def opened(source: Source | StrPath) -> Iterator[Sample]:
    """The file as a Sample, in this process. Raises Unread where it cannot be read."""
    if not isinstance(source, Source):
        source = file_source(source)
    if source.data is not None:
        yield Sample(source.data, source.path)
    elif source.file:
        yield from _open_file(source.file, source)
    elif source.url:
        with closing(Spool()) as spool:
            _download(source.url, spool)
            yield spool.sample(source.path)
    else:
        raise Unread("unreadable", str(source.problem))


def _download(url: str, spool: "Spool") -> None:
    from malsieve.engine.inputs import file_system

    with CLOCK.paused():
        system, path = file_system(url)
    try:
        with system.open(path, cache_type="none") as remote:
            while chunk := remote.read(MOST_BYTES_HELD):
                spool.write(chunk)
    except Unread:
        raise
    except Exception as error:  # each file system has errors of its own
        raise Unread("unreadable", f"{type(error).__name__}: {error}") from error


def _open_file(file: str, source: Source) -> Iterator[Sample]:
    descriptor = None
    try:
        try:
            if not source.size:  # opening a device can set it going, so look first
                _require_regular(os.stat(file))  # noqa: PTH116
            descriptor = os.open(file, _OPEN_FLAGS)
            sample = _read(descriptor, file, source.path)
        except (OSError, ValueError) as error:
            raise Unread("unreadable", getattr(error, "strerror", None) or str(error)) from error
        yield sample
    finally:
        if descriptor is not None:
            os.close(descriptor)


def _require_regular(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise Unread("unreadable", "not a regular file; to scan a stream, pipe it to `malsieve scan -`")


def _read(descriptor: int, file: str, path: str) -> Sample:
    status = os.fstat(descriptor)
    _require_regular(status)
    if status.st_size > MOST_BYTES_HELD:
        return _mapped(descriptor, file, path, status.st_uid)
    data = os.read(descriptor, status.st_size + 1)
    if len(data) != status.st_size:  # it is being written, or its size is nominal, as in /proc
        with os.fdopen(descriptor, "rb", closefd=False) as rest:
            data += rest.read(2 * MOST_BYTES_HELD) or b""
        if len(data) >= 2 * MOST_BYTES_HELD:
            raise Unread("unreadable", "the file is far longer than its stated size")
    return Sample(data, path, owner=status.st_uid)


def _mapped(descriptor: int, file: str, path: str, owner: int | None = None) -> Sample:
    # By descriptor, a library reopens this very file, even if it has no name or one that is not UTF-8.
    reopenable = f"/dev/fd/{descriptor}" if os.name == "posix" else file
    return Sample(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ), path, reopenable, owner)


class Spool:
    """Collects a member's bytes. A large one goes to a private, nameless file that not even a kill leaves."""

    def __init__(self) -> None:
        self.size = 0
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None

    def write(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self.size += len(chunk)
        if self.size <= MOST_BYTES_HELD:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="malsieve-")  # noqa: SIM115
            self._file.writelines(self._chunks)
            self._file.flush()
        except OSError as error:
            self._file, self._chunks, self.size = None, [], 0
            raise Unread(
                "limit", f"no room to unpack it in the temporary folder: {error.strerror}"
            ) from error
        self._chunks.clear()

    def sample(self, path: str) -> Sample:
        if self._file:
            return _mapped(self._file.fileno(), str(self._file.name), path)
        self._chunks = [b"".join(self._chunks)]
        return Sample(self._chunks[0], path)

    def close(self) -> None:
        if self._file:
            self._file.close()
