"""A top-level thing to scan, in the form that is sent to a worker."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from malsieve.core.limits import MIB
from malsieve.core.text import valid_text

_MOST_BYTES_SENT = 16 * MIB  # longer streams reach the worker as a private file


class Source(msgspec.Struct, frozen=True):
    """Has one of `file`, `url`, `data` and `problem`."""

    path: str  # as reported
    size: int = 0
    file: str | None = None  # absolute, since a worker keeps the working folder that it started in
    data: bytes | None = None
    problem: str | None = None
    url: str | None = None
    stamp: int | str = 0  # changes when the content does


@contextmanager
def from_stream(stream: IO[bytes], name: str) -> Iterator[Source]:
    """What is left of a binary stream."""
    head = bytearray()
    while len(head) <= _MOST_BYTES_SENT and (chunk := stream.read(MIB)):
        if isinstance(chunk, str):
            raise TypeError("Open the file in binary mode ('rb') to scan it.")
        head += chunk
    if len(head) <= _MOST_BYTES_SENT:
        yield Source(valid_text(name), len(head), data=bytes(head))
        return
    with tempfile.TemporaryDirectory(prefix="malsieve-") as folder:
        file = Path(folder, "stream")
        with file.open("wb") as spool:
            spool.write(head)
            shutil.copyfileobj(stream, spool, MIB)
            size = spool.tell()
        yield Source(valid_text(name), size, file=str(file))
