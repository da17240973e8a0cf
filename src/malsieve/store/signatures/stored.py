"""The signatures that `rules add` keeps: copies, so that they outlive the originals."""

import os
import re
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from malsieve.core.documents import decode_document
from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.files import replacing, write_atomically
from malsieve.core.text import valid_text
from malsieve.store.signatures.compiled import compile_sources
from malsieve.store.signatures.sources import RuleSource, SourceLevel, discover

_FORMAT = 1


class StoredRules(msgspec.Struct, frozen=True):
    """`rules/NAME.json`. Replacing it switches to a new copy in one step."""

    format: int
    name: str
    origin: str
    added: str
    level: SourceLevel
    rules: int
    hashes: int
    folder: str  # beside this file; the paths below are relative to it
    yara: list[str]
    included: list[str]
    hash_lists: list[str]


class RuleStore:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / "rules"

    def all(self) -> list[StoredRules]:
        return [self._read(file) for file in sorted(self._folder.glob("*.json"))]

    def sources(self) -> list[RuleSource]:
        return [self._source(stored) for stored in self.all()]

    def add(self, path: Path, level: SourceLevel = SourceLevel.AUTO, name: str | None = None) -> StoredRules:
        """Adding the same path again, or under a name that is given, replaces the earlier copy."""
        path = path.parent.resolve() / path.name if path.is_file() else path.resolve()
        source = discover(path, level)
        compiled = compile_sources([source], self._home)
        origin = valid_text(str(path))
        name = self._choose_name(name, path.name, origin)
        root = os.path.commonpath([file.parent for file in source.files])
        copies = {file: valid_text(file.relative_to(root).as_posix()) for file in source.files}
        stored = StoredRules(
            format=_FORMAT,
            name=name,
            origin=origin,
            added=datetime.now(UTC).date().isoformat(),
            level=level,
            rules=compiled.rule_counts[0],
            hashes=compiled.hash_counts[0],
            folder=f"{name}.{secrets.token_hex(4)}.files",
            yara=[copies[file] for file in source.yara],
            included=[copies[file] for file in source.included],
            hash_lists=[copies[file] for file in source.hash_lists],
        )
        for file, copy in copies.items():
            with replacing(self._folder / stored.folder / copy) as scratch:
                shutil.copyfile(file, scratch)
        write_atomically(self._folder / f"{name}.json", msgspec.json.encode(stored))
        self._delete_copies(name, but=stored.folder)
        return stored

    def remove(self, name: str) -> None:
        """It works on a damaged entry too."""
        if name not in [file.stem for file in self._folder.glob("*.json")]:
            raise MalsieveError(f"There are no stored rules named '{name}'. See `malsieve rules list`.")
        (self._folder / f"{name}.json").unlink()
        self._delete_copies(name)

    def _choose_name(self, given: str | None, file_name: str, origin: str) -> str:
        name = re.sub(r"^\.|[^\w.-]", "_", given or file_name)
        if given and name != given:
            raise MalsieveError(f"'{given}' will not do as a name: use letters, digits, '.', '_' and '-'.")
        entry = self._folder / f"{name}.json"
        if not given and entry.exists() and (other := self._read(entry).origin) != origin:
            raise MalsieveError(
                f"The rules named '{name}' came from {other}. "
                f"Give --name {name} to replace them, or another name to keep both."
            )
        return name

    def _delete_copies(self, name: str, but: str = "") -> None:
        for folder in self._folder.glob(f"{name}.{'[0-9a-f]' * 8}.files"):
            if folder.name != but:
                shutil.rmtree(folder)

    def _read(self, file: Path) -> StoredRules:
        return decode_document(file.read_bytes(), StoredRules, _FORMAT, file, _add_again(file.stem))

    def _source(self, stored: StoredRules) -> RuleSource:
        yara, included, hash_lists = (
            tuple(self._folder / stored.folder / name for name in names)
            for names in (stored.yara, stored.included, stored.hash_lists)
        )
        source = RuleSource(stored.name, yara, included, hash_lists, stored.level, is_stored=True)
        for file in source.files:
            if not file.is_file():
                raise DamagedStore(file, "the file is missing", _add_again(stored.name))
        return source


def _add_again(name: str) -> str:
    return f"Run `malsieve rules remove {name}`, and add the rules again."
