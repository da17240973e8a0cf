"""An output folder, on this machine or at a URL, in which each write is whole or nothing."""

import os
from pathlib import Path

from malsieve.core.files import write_atomically
from malsieve.engine.inputs import file_system, is_url
from malsieve.engine.source import Source


def output_folder(place: str) -> "_LocalFolder | _RemoteFolder":
    return _RemoteFolder(place) if is_url(place) else _LocalFolder(place)


class _LocalFolder:
    def __init__(self, path: str) -> None:
        self._path = Path(path).absolute()
        self._prefix = f"{self._path}{os.sep}"

    def holds(self, source: Source) -> bool:
        return bool(source.file and source.file.startswith(self._prefix))

    def names(self) -> set[str]:
        return {file.name for file in self._path.iterdir()} if self._path.exists() else set()

    def read(self, name: str) -> bytes:
        return (self._path / name).read_bytes()

    def write(self, name: str, content: bytes) -> None:
        write_atomically(self._path / name, content)

    def delete(self, name: str) -> None:
        (self._path / name).unlink()


class _RemoteFolder:
    def __init__(self, url: str) -> None:
        self._system, self._root = file_system(url)
        self._prefix = f"{self._system.unstrip_protocol(self._root)}/"

    def holds(self, source: Source) -> bool:
        return bool(source.url and source.url.startswith(self._prefix))

    def names(self) -> set[str]:
        self._system.invalidate_cache()
        return {path.rpartition("/")[2] for path in self._system.find(self._root)} - {""}

    def read(self, name: str) -> bytes:
        return bytes(self._system.cat_file(f"{self._root}/{name}"))

    def write(self, name: str, content: bytes) -> None:
        self._system.makedirs(self._root, exist_ok=True)
        self._system.pipe_file(f"{self._root}/{name}", content)

    def delete(self, name: str) -> None:
        self._system.rm_file(f"{self._root}/{name}")
