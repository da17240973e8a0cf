"""Writing files so that a kill or a full disk leaves the old content or the new, never a part."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SCRATCH_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")
"""What `replacing` leaves behind when it is killed."""


@contextmanager
def replacing(path: Path, exclusive: bool = False) -> Iterator[Path]:
    """Yields a scratch path to write. When the block ends well, it becomes `path` in one step.

    With `exclusive`, a file that is already at `path` stays, and FileExistsError is raised.
    """
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder: give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        yield scratch
        _sync(scratch)
        if exclusive:
            _link_or_rename(scratch, path)
        else:
            scratch.replace(path)
        sync_folder(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows cannot open a folder, and needs no such step."""
    if os.name == "posix":
        _sync(folder)


def _sync(path: Path) -> None:
    # Windows syncs only through a writable handle; a read-only file has none to give.
    if os.name == "posix" or os.access(path, os.W_OK):
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _link_or_rename(source: Path, target: Path) -> None:
    try:
        os.link(source, target)  # unlike a rename, it fails where the name is taken
    except OSError:
        if os.path.lexists(target):
            raise
        source.rename(target)  # a file system with no links
