"""Files and folders to the files in them."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from malsieve.core.text import valid_text
from malsieve.engine.source import Source

StrPath = str | os.PathLike[str]


def walk(
    paths: StrPath | Iterable[StrPath],
    on_skip: Callable[[str, str], None] = lambda path, kind: None,
    excludes: Callable[[os.DirEntry[str]], bool] = lambda entry: False,
) -> Iterator[Source]:
    """Every file at or under the paths, in name order.

    A path given here is followed even if it is a link. In a folder, links, FIFOs, sockets and devices go to
    `on_skip` with their kind. What cannot be listed becomes a Source with a `problem`.
    """
    for path in path_list(paths):
        if not path:
            yield Source(path, problem="the path is empty")
        elif os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            yield from _walk_folder(path, on_skip, excludes)
        else:
            yield file_source(path)


def path_list(paths: StrPath | Iterable[StrPath]) -> Iterator[str]:
    """One path or many, since a lone string must not be taken for its letters."""
    return (os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths))


def file_source(path: StrPath) -> Source:
    return _source(os.fspath(path), str(Path(path).absolute()))


def _walk_folder(
    top: str, on_skip: Callable[[str, str], None], excludes: Callable[[os.DirEntry[str]], bool]
) -> Iterator[Source]:
    folders = [top]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            yield Source(valid_text(folder), problem=f"cannot list the folder: {error.strerror}")
            continue
        absolute = os.path.join(Path(folder).absolute(), "")  # noqa: PTH118
        inner = []
        for entry in entries:
            if excludes(entry):
                continue
            match kind := _kind(entry):
                case "file":
                    yield _source(entry.path, absolute + entry.name)
                case "folder":
                    inner.append(entry.path)
                case _:
                    on_skip(valid_text(entry.path), kind)
        folders.extend(reversed(inner))


def _kind(entry: os.DirEntry[str]) -> str:
    try:
        if entry.is_file(follow_symlinks=False):
            return "file"
        if entry.is_dir(follow_symlinks=False):
            return "folder"
        if entry.is_symlink():
            return "link"
        entry.stat(follow_symlinks=False)
    except OSError:
        return "file"  # opening it will say what is wrong
    return "special file"


def _source(path: str, absolute: str) -> Source:
    try:
        status = os.stat(absolute)  # noqa: PTH116
    except (OSError, ValueError):
        return Source(valid_text(path), file=absolute)  # opening it will say what is wrong
    stamp = max(status.st_mtime_ns, status.st_ctime_ns)
    return Source(valid_text(path), status.st_size, file=absolute, stamp=stamp)
