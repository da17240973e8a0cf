"""A handler packed with the files that it needs, for a machine that has neither our store nor our rules."""

import io
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from malsieve.core.errors import MalsieveError
from malsieve.engine.workers.handler import Handler
from malsieve.engine.workers.pool import Pool

_MUST_MATCH = ("malsieve", "yara-x")  # the handler is pickled, and the rules are compiled
_unpacking = threading.Lock()


class Kit:
    """Every Path in the handler travels as a copy, and points to that copy on arrival.

    Its worker processes and its copies go when the Kit is collected.
    """

    def __init__(self, handler: Handler[Any, Any]) -> None:
        packer = _Packer(packed := io.BytesIO())
        packer.dump(handler)
        self._packed, self._files = packed.getvalue(), packer.files
        self._versions = _installed()
        self._unpacked: tuple[Pool, Handler[Any, Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_unpacked": None}

    def run(self, items: Sequence[Any], jobs: int, scratch: str) -> list[Any]:
        with _unpacking:
            self._unpacked = self._unpacked or (Pool(jobs), self._unpack(scratch))
        pool, handler = self._unpacked
        return pool.submit(handler, items).result()

    def _unpack(self, scratch: str) -> Any:
        if _installed() != self._versions:
            raise MalsieveError(
                f"A worker has {_installed()}, and this machine {self._versions}. Install the same."
            )
        folder = Path(tempfile.mkdtemp(prefix="malsieve-", dir=scratch))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        for name, content in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        return _Unpacker(self._packed, folder).load()


class _Packer(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.files: dict[str, bytes] = {}
        self._names: dict[Path, str] = {}

    def persistent_id(self, value: object) -> str | None:
        if not isinstance(value, Path):
            return None
        if value not in self._names:
            name = self._names[value] = f"{len(self._names)}/{value.name}"
            for file in filter(Path.is_file, [value, *value.rglob("*")]):
                self.files[(name / file.relative_to(value)).as_posix()] = file.read_bytes()
        return self._names[value]


class _Unpacker(pickle.Unpickler):
    def __init__(self, packed: bytes, folder: Path) -> None:
        super().__init__(io.BytesIO(packed))
        self._folder = folder

    def persistent_load(self, name: str) -> Path:
        return self._folder / name


def _installed() -> str:
    return " and ".join(f"{package} {version(package)}" for package in _MUST_MATCH)
