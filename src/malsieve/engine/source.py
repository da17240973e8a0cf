"""A top-level thing to scan, in the form that is sent to a worker."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

import msgspec

from malsieve.core.limits import MIB
from malsieve.core.text import valid_text


class Source(msgspec.Struct, frozen=True):
    """Has one of `file`, `url`, `data` and `problem`."""

    path: str  # as reported
    size: int = 0
    file: str | None = None  # absolute, since a worker keeps the working folder that it started in
    data: bytes | None = None
    problem: str | None = None
    url: str | None = None
    stamp: int | str = 0  # changes when the content does


class Upload:
    """Collects bytes for a worker. A long upload reaches it as a private file."""

    def __init__(self, name: str) -> None:
        self.size = 0
        self.name = valid_text(name)
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._place = ""
        self._cleanup = ExitStack()

    def write(self, chunk: bytes) -> None:
        if isinstance(chunk, str):
            raise TypeError("Open the file in binary mode ('rb') to scan it.")
        self._chunks.append(chunk)
        self.size += len(chunk)
        if self.size <= MIB:
            return
        if self._file is None:
            self._file, self._place = self._cleanup.enter_context(_shared_file())
        self._file.writelines(self._chunks)
        self._chunks.clear()

    def source(self) -> Source:
        if self._file is None:
            return Source(self.name, self.size, data=b"".join(self._chunks))
        self._file.flush()
        return Source(self.name, self.size, file=self._place)

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def _shared_file() -> Iterator[tuple[IO[bytes], str]]:
    """A file, and the path by which workers open it. On Linux it is nameless, so no kill strands it."""
    with tempfile.TemporaryFile(prefix="malsieve-") as nameless:
        if _is_open_to_workers(link := Path(f"/proc/{os.getpid()}/fd/{nameless.fileno()}"), nameless):
            yield nameless, str(link)
            return
    with (
        tempfile.TemporaryDirectory(prefix="malsieve-") as folder,
        Path(folder, "upload").open("wb") as named,
    ):
        yield named, named.name


def _is_open_to_workers(link: Path, file: IO[bytes]) -> bool:
    with suppress(OSError):  # no /proc
        # Once a process has changed its user, as Celery's do, its links belong to root.
        return link.lstat().st_uid == os.geteuid() and os.path.samestat(link.stat(), os.fstat(file.fileno()))
    return False


@contextmanager
def from_stream(stream: IO[bytes], name: str) -> Iterator[Source]:
    """What is left of a binary stream, for workers on this machine."""
    with closing(Upload(name)) as upload:
        shutil.copyfileobj(stream, upload, MIB)
        yield upload.source()
