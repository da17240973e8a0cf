"""A top-level thing to scan, in the form that is sent to a worker."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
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
    """Collects bytes for a worker. Past `most_held`, they reach it as a private file."""

    def __init__(self, name: str, most_held: int = MIB) -> None:
        self.size = 0
        self.name, self._most_held = valid_text(name), most_held
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._cleanup = ExitStack()

    def write(self, chunk: bytes) -> None:
        if isinstance(chunk, str):
            raise TypeError("Open the file in binary mode ('rb') to scan it.")
        self._chunks.append(chunk)
        self.size += len(chunk)
        if self.size <= self._most_held:
            return
        if self._file is None:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="malsieve-"))
            self._file = self._cleanup.enter_context(Path(folder, "upload").open("wb"))  # noqa: SIM115
        self._file.writelines(self._chunks)
        self._chunks.clear()

    def source(self) -> Source:
        if self._file is None:
            return Source(self.name, self.size, data=b"".join(self._chunks))
        self._file.flush()
        return Source(self.name, self.size, file=self._file.name)

    def close(self) -> None:
        self._cleanup.close()


@contextmanager
def from_stream(stream: IO[bytes], name: str, most_held: int = MIB) -> Iterator[Source]:
    """What is left of a binary stream."""
    with closing(Upload(name, most_held)) as upload:
        shutil.copyfileobj(stream, upload, MIB)
        yield upload.source()
