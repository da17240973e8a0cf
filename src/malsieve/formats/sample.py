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


class Sample:
    """Read once and parsed once: every layer shares the views that any of them asked for."""

    def __init__(self, data: Data, path: str = "", file: str | None = None) -> None:
        self.data = data
        self.path = path  # as reported, such as `mail.eml!invoice.zip!a.exe`; never opened
        self.file = file  # where mapped data lies on disk, for libraries that take no buffer
        self._views: dict[Callable[[Sample], Any], Any] = {}

    @cached_property
    def type(self) -> str:
        return identify(self.data)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @property
    def name(self) -> str:
        """The last part of the path."""
        return re.split(r"[/\\!]", self.path)[-1]

    def view(self, parse: Callable[["Sample"], T]) -> T:
        """`parse(self)`, computed on first use."""
        if parse not in self._views:
            self._views[parse] = parse(self)
        view: T = self._views[parse]
        return view
