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
            yield Source.of_file(path, _size(Path(path)))


def path_list(paths: StrPath | Iterable[StrPath]) -> Iterator[str]:
    """One path or many, since a lone string must not be taken for its letters."""
    return (os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths))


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
                    yield Source(valid_text(entry.path), _size(entry), file=absolute + entry.name)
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


def _size(file: Path | os.DirEntry[str]) -> int:
    """Only a guide for sharing out work."""
    try:
        return file.stat().st_size
    except (OSError, ValueError):
        return 0
