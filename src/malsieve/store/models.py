"""Models by name: those that ship with malsieve, and the stored ones with their versions.

A version is a folder named for its manifest's checksum, which covers every other file in it. It is complete
before the index mentions it, and it goes live by one row in that index. So a kill or a full disk at any
moment leaves the earlier version at work.
"""

import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.files import sync_folder
from malsieve.learn.manifest import MANIFEST, REPAIR, Manifest, read_part, verify
from malsieve.store.database import Database

if TYPE_CHECKING:
    from malsieve.learn.model import Model

SHIPPED = Path(__file__).with_name("shipped")

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_SCHEMA = """
CREATE TABLE IF NOT EXISTS versions (
    name TEXT, number INTEGER, checksum TEXT NOT NULL, added TEXT NOT NULL, note TEXT NOT NULL,
    PRIMARY KEY (name, number), UNIQUE (name, checksum)
);
CREATE TABLE IF NOT EXISTS switches (turn INTEGER PRIMARY KEY, name TEXT NOT NULL, number INTEGER)"""
_LIVE = """(name, number) IN (
    SELECT name, number FROM switches WHERE turn IN (SELECT max(turn) FROM switches GROUP BY name)
)"""


@dataclass(frozen=True)
class Located:
    """A model that has been found, and whose weights have not been read yet."""

    name: str
    folder: Path
    checksum: str  # of its manifest
    number: int | None = None  # its version in the store; None for a shipped model or a plain folder
    added: str = ""
    note: str = field(default="", compare=False)

    @classmethod
    def at(cls, folder: Path) -> Self:
        folder = folder.resolve()
        return cls(folder.name, folder, _checksum(folder))

    @property
    def manifest(self) -> Manifest:
        content = read_part(self.folder / MANIFEST)
        manifest = Manifest.from_json(content, self.folder / MANIFEST)
        if hashlib.sha256(content).hexdigest() != self.checksum:
            raise DamagedStore(self.folder / MANIFEST, "the file does not match its checksum", REPAIR)
        return manifest

    @property
    def is_shipped(self) -> bool:
        return self.folder.parent == SHIPPED.resolve()

    @property
    def version(self) -> str:
        return str(self.number or self.checksum[:8])

    def __str__(self) -> str:
        if self.is_shipped:
            return f"{self.name}@shipped"
        return f"{self.name}@{self.number}" if self.number else str(self.folder)

    def check(self) -> None:
        verify(self.folder, self.manifest)

    @property
    def is_intact(self) -> bool:
        try:
            self.check()
        except DamagedStore:
            return False
        return True

    def load(self) -> "Model":
        from malsieve.learn.model import Model

        return Model.load(self.folder, self.manifest)


def shipped_models() -> dict[str, Located]:
    return {path.parent.name: Located.at(path.parent) for path in sorted(SHIPPED.glob(f"*/{MANIFEST}"))}


class ModelStore:
    def __init__(self, home: Path) -> None:
        self.home = home
        self._folder = home / "models"
        self._index = Database(home / "models.db", 1, _SCHEMA)

    def versions(self, name: str | None = None) -> list[Located]:
        """The stored versions of one model or of all, oldest first."""
        return self._select("name = ?", name) if name else self._select("1")

    def live(self) -> dict[str, Located]:
        """What each name stands for now. A stored version in use replaces the shipped model of its name."""
        return shipped_models() | {stored.name: stored for stored in self._select(_LIVE)}

    def find(self, model: str | os.PathLike[str]) -> Located:
        """What a user means by a folder, `name`, `name@3` or `name@shipped`."""
        path = Path(model).expanduser()
        return Located.at(path) if (path / MANIFEST).is_file() else self.named(os.fspath(model))

    def named(self, model: str) -> Located:
        """A bare name means the live version, or else the newest."""
        name, _, version = model.partition("@")
        if version == "shipped":
            found = shipped_models().get(name)
        elif version:
            found = next((each for each in self._select("name = ?", name) if each.version == version), None)
        else:
            found = self.live().get(name) or next(reversed(self._select("name = ?", name)), None)
        if found is None:
            raise MalsieveError(self._why_not_found(Path(model)))
        return found

    def add(self, name: str, model: "Model", note: str = "") -> Located:
        """Store a version without putting it to use. Adding it again mends it, under its old number."""
        if not _NAME.fullmatch(name):
            raise MalsieveError(
                f"'{name}' cannot name a model. Give --name letters, digits, '.', '_' and '-'."
            )
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._index.transaction() as connection:
            # One writer at a time, so any scratch folder that is here now was left by a kill.
            connection.execute("BEGIN IMMEDIATE")
            for abandoned in self._folder.glob(".*.partial"):
                shutil.rmtree(abandoned, ignore_errors=True)
            with tempfile.TemporaryDirectory(".partial", ".", self._folder) as scratch:
                written = Path(scratch, "model")
                model.save(written)
                checksum = _checksum(written)
                connection.execute(
                    "INSERT OR IGNORE INTO versions SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ? "
                    "FROM versions WHERE name = ?",
                    (name, checksum, datetime.now(UTC).isoformat(timespec="seconds"), note, name),
                )
                self._put_in_place(written, Located(name, self._place(name, checksum), checksum))
        return self._select("name = ? AND checksum = ?", name, checksum)[0]

    def use(self, model: Located) -> None:
        """Switch to a stored version or to the shipped one. This skips the gate: see `lab.models.gate`."""
        if model.number is None and not model.is_shipped:
            raise MalsieveError(f"{model} is not in the store. Run `malsieve models add` on it.")
        model.check()
        if self.live().get(model.name) != model:
            self._switch(model.name, model.number)

    def turn_off(self, name: str) -> None:
        """Stop using any stored version of a model."""
        if not self._select(f"name = ? AND {_LIVE}", name):
            raise MalsieveError(f"No stored version of '{name}' is in use. See `malsieve models list`.")
        self._switch(name, None)

    def rollback(self, name: str | None = None) -> str:
        """Undo the latest switch, of the named model or of any. Returns the model's name."""
        with self._index.transaction() as connection:
            connection.execute("BEGIN IMMEDIATE")
            switches = connection.execute("SELECT turn, name, number FROM switches ORDER BY turn").fetchall()
            name = name or (switches[-1][1] if switches else None)
            own = [(turn, number) for turn, switched, number in switches if switched == name]
            if not name or not own:
                subject = f"of '{name}'" if name else "of any model"
                raise MalsieveError(f"There is no switch {subject} to undo. See `malsieve models list`.")
            if len(own) > 1 and own[-2][1]:
                self._select("name = ? AND number = ?", name, own[-2][1])[0].check()
            connection.execute("DELETE FROM switches WHERE turn = ?", (own[-1][0],))
        return name

    def _switch(self, name: str, number: int | None) -> None:
        with self._index.transaction() as connection:
            connection.execute("INSERT INTO switches (name, number) VALUES (?, ?)", (name, number))

    def _place(self, name: str, checksum: str) -> Path:
        return self._folder / f"{name}-{checksum[:16]}"

    def _put_in_place(self, written: Path, version: Located) -> None:
        if not version.is_intact:  # new, or in need of mending
            shutil.rmtree(version.folder, ignore_errors=True)
            written.rename(version.folder)
            sync_folder(self._folder)

    def _select(self, condition: str, *values: Any) -> list[Located]:
        if not self._index.path.exists():  # scanning needs no writable store
            return []
        query = f"SELECT name, checksum, number, added, note FROM versions WHERE {condition}"
        with self._index.transaction() as connection:
            rows = connection.execute(f"{query} ORDER BY name, number", values).fetchall()
        return [Located(name, self._place(name, checksum), checksum, *rest) for name, checksum, *rest in rows]

    def _why_not_found(self, path: Path) -> str:
        if path.is_dir() and not any(path.glob("EMBER2024_*")) and not (path / MANIFEST).exists():
            return f"{path} is not a model: it has no {MANIFEST}."
        if path.exists():
            return f"{path} is not in the store. Run `malsieve models add` on it, then give the model's name."
        if path.name.startswith("ember-") and not self.versions(path.name.partition("@")[0]):
            return f"{path} is not installed. Run `malsieve models update`, or `malsieve models add FOLDER`."
        known = sorted({*map(str, self.versions()), *shipped_models()})
        return f"There is no model '{path}'. Give a model's folder, or one of: {', '.join(known)}."


def _checksum(folder: Path) -> str:
    return hashlib.sha256(read_part(folder / MANIFEST)).hexdigest()
