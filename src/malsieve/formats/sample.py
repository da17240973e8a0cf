"""One file or member under inspection."""

import hashlib
import mmap
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from malsieve.formats.identify import identify

T = TypeVar("T")

Data = bytes | mmap.mmap
"""Large files are mapped. Both kinds slice to bytes, and have `len`, `find` and the buffer protocol."""

_STRIDE = 1 << 26
_DROP_PAGES = getattr(mmap, "MADV_DONTNEED", 0)  # so that hashing a huge file does not make it all resident


class Sample:
    """Read once and parsed once: every layer shares the views that any of them asked for."""

    def __init__(self, data: Data, path: str = "", file: str | None = None, owner: int | None = None) -> None:
        self.data = data
        self.path = path  # as reported, such as `mail.eml!invoice.zip!a.exe`; never opened
        self.file = file  # where mapped data lies on disk, for libraries that take no buffer
        self.owner = owner  # the user id, for a file on disk
        self.name_starts: int | None = None  # in `path`, past the containers
        self._views: dict[Callable[[Sample], Any], Any] = {}

    @cached_property
    def type(self) -> str:
        return identify(self.data)

    @cached_property
    def sha256(self) -> str:
        return self.digest("sha256").hex()

    def digest(self, algorithm: str) -> bytes:
        digest = hashlib.new(algorithm, usedforsecurity=False)
        for start in range(0, len(self.data), _STRIDE):
            digest.update(memoryview(self.data)[start : start + _STRIDE])
            if len(self.data) > _STRIDE and isinstance(self.data, mmap.mmap) and _DROP_PAGES:
                self.data.madvise(_DROP_PAGES, start, _STRIDE)
        return digest.digest()

    @property
    def name(self) -> str:
        """The last part of the path. A `!` may be part of it, which only the engine can tell."""
        if self.name_starts is None:
            return re.split(r"[/\\!]", self.path)[-1]
        return re.split(r"[/\\]", self.path[self.name_starts :])[-1]

    def view(self, parse: Callable[["Sample"], T]) -> T:
        """`parse(self)`, computed on first use."""
        if parse not in self._views:
            self._views[parse] = parse(self)
        view: T = self._views[parse]
        return view
