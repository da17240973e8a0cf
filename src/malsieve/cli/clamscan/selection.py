"""Which files clamscan's flags choose."""

import argparse
import os
import re
from collections.abc import Callable, Iterator, Sequence

from malsieve.core.text import valid_text
from malsieve.engine.source import Source
from malsieve.engine.walk import walk


class Selection:
    """Tells `mention` of what it passes over, in clamscan's words."""

    def __init__(self, options: argparse.Namespace, mention: Callable[[str], None]) -> None:
        self._options, self._mention = options, mention
        self.folders = 0

    def files(self, top: str) -> Iterator[Source]:
        if os.path.isdir(top):  # noqa: PTH112
            if self._is_excluded(top, self._options.exclude_dir, self._options.include_dir):
                return
            self.folders += 1
        for file in walk(top, self._skip, lambda entry: self._stays_out_of(entry, top)):
            if file.problem or not self._is_excluded(file.path, self._options.exclude, self._options.include):
                yield file

    def _skip(self, path: str, kind: str) -> None:
        if kind == "link":
            self._mention(f"{path}: Symbolic link")

    def _stays_out_of(self, entry: os.DirEntry[str], top: str) -> bool:
        options = self._options
        if not entry.is_dir(follow_symlinks=False):
            return False
        depth = os.path.relpath(entry.path, top).count(os.sep) + 1
        if not options.recursive or depth > (options.max_dir_recursion or depth):
            return True
        if not options.cross_fs and os.path.ismount(entry.path):
            self._mention(f"{valid_text(entry.path)}: Excluded")
            return True
        if self._is_excluded(entry.path, options.exclude_dir, options.include_dir):
            return True
        self.folders += 1
        return False

    def _is_excluded(
        self, path: str, excluded: Sequence[re.Pattern[str]], included: Sequence[re.Pattern[str]]
    ) -> bool:
        is_out = any(p.search(path) for p in excluded) or (
            included and not any(p.search(path) for p in included)
        )
        if is_out:
            self._mention(f"{valid_text(path)}: Excluded")
        return bool(is_out)
