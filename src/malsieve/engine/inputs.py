"""What a user may name on the command line: paths, fsspec URLs, and files that list either.

Only this module turns text into a URL. `walk` never does, so a path from a client cannot reach the network.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from malsieve.core.errors import MalsieveError
from malsieve.core.extras import needs_extra
from malsieve.core.text import valid_text
from malsieve.engine.source import Source
from malsieve.engine.walk import walk

_URL = re.compile(r"[a-z][a-z0-9]+://")


def is_url(target: str) -> bool:
    return bool(_URL.match(target))


def listed_in(file_list: str) -> Iterator[str]:
    """The targets in a file, one a line. `-` is standard input."""
    with nullcontext(sys.stdin.buffer) if file_list == "-" else Path(file_list).open("rb") as lines:
        for line in lines:
            if b"\0" in line:
                raise MalsieveError(f"{file_list} holds NUL bytes. Save it as UTF-8, with one path a line.")
            if (target := os.fsdecode(line).removeprefix("\ufeff").rstrip("\r\n")).strip():
                yield target


def find_sources(
    targets: Iterable[str], on_skip: Callable[[str, str], None] = lambda path, kind: None
) -> Iterator[Source]:
    for target in targets:
        yield from _walk_url(target) if is_url(target) else walk(target, on_skip)


def _walk_url(url: str) -> Iterator[Source]:
    system, root = file_system(url)
    try:
        found = system.find(root, detail=True)
        if not found and not system.isdir(root):
            raise FileNotFoundError("no such file or folder")
    except Exception as error:  # each file system has errors of its own
        yield Source(url, problem=f"cannot list it: {error}")
        return
    for name, facts in sorted(found.items()):
        if facts["type"] == "file" and (facts["size"] or not name.endswith("/")):  # S3 marks folders so
            address = system.unstrip_protocol(name)
            stamp = str(facts.get("ETag") or facts.get("mtime") or facts.get("updated") or "")
            yield Source(valid_text(address), facts["size"] or 0, url=address, stamp=stamp)


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path in it."""
    with needs_extra("dask"):
        import fsspec
    try:
        system, path = fsspec.url_to_fs(url)
    except (ImportError, ValueError) as error:
        raise MalsieveError(f"{url}: {error}") from error
    return system, path
