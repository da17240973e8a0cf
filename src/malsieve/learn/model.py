"""A model: a manifest and the fitted method that it describes, kept as a folder of data."""

import hashlib
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.files import sync_folder
from malsieve.learn.manifest import MANIFEST, REPAIR, Manifest, verify
from malsieve.learn.method import Contribution, Method
from malsieve.learn.methods import METHODS
from malsieve.learn.odds import logit, sigmoid
from malsieve.learn.table import Table

UNKNOWN = "unknown"
_CORRECTION, _COMPANIONS, _ATTACHMENTS = "correction", "companions", "attachments"


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    method: Method
    correction: Method | None = None  # learned later, and added to the method's log-odds
    companions: Mapping[str, "Model"] = field(default_factory=dict)  # each tells what kind a flagged row is
    attachments: Mapping[str, bytes] = field(default_factory=dict)  # files that travel with it

    def with_manifest(self, **changes: Any) -> Self:
        return replace(self, manifest=msgspec.structs.replace(self.manifest, **changes))

    def score(self, table: Table) -> NDArray[np.float64]:
        """As `Method.score`."""
        scores = self.method.score(table)
        if self.correction is None:
            return scores
        return sigmoid(logit(scores) + logit(self.correction.score(table)))

    @property
    def threshold(self) -> float:
        """The score past which a scan flags. For a model that never flags alone, its loose threshold."""
        threshold = self.manifest.alarm or self.manifest.loose
        return threshold.score if threshold else 0.5

    def flags(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        return scores[:, 0] > self.threshold

    def families(self, scores: NDArray[np.float64]) -> list[str]:
        """Each row's family: `unknown` where the method abstained, or the best score is too low."""
        names = self.manifest.families
        floors = np.array(self.manifest.unknown_below or [0] * len(names))
        winners = scores.argmax(axis=1)
        named = scores.max(axis=1) >= floors[winners]
        return [names[winner] if sure else UNKNOWN for winner, sure in zip(winners, named, strict=True)]

    def explain(self, table: Table) -> list[Contribution]:
        """As `Method.explain`."""
        if self.correction is None:
            return self.method.explain(table)
        weights: dict[str, float] = defaultdict(float)
        for feature, weight in self.method.explain(table) + self.correction.explain(table):
            weights[feature] += weight
        return sorted(map(Contribution._make, weights.items()), key=lambda each: -abs(each.weight))

    @property
    def inputs(self) -> tuple[list[str], list[str]]:
        """The number columns and the tokens that any part of it reads."""
        numbers: set[str] = set()
        tokens: set[str] = set()
        for model in (self, *self.companions.values()):
            for method in filter(None, (model.method, model.correction)):
                if (encoder := method.encoding()) is None:
                    raise MalsieveError(f"The method {_name_of(method)} has no fixed list of inputs.")
                numbers.update(encoder.numbers)
                tokens.update(encoder.tokens)
        return sorted(numbers), sorted(tokens)

    def save(self, folder: Path) -> None:
        """Write the whole folder aside, then move it into place, over an earlier model if there is one."""
        check_destination(folder)
        folder = folder.resolve()
        # An empty folder is filled, not replaced: it may be a mount point, or someone's working folder.
        is_empty = folder.exists() and not any(folder.iterdir())
        scratch = (folder if is_empty else folder.parent) / f".{secrets.token_hex(8)}.partial"
        try:
            self._write(scratch)
            (_fill if is_empty else _swap_in)(folder, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.method.save(folder)
        if self.correction:
            (folder / _CORRECTION).mkdir()
            self.correction.save(folder / _CORRECTION)
        for name, companion in self.companions.items():
            companion._write(folder / _COMPANIONS / name)
        for name, content in self.attachments.items():
            (folder / _ATTACHMENTS).mkdir(exist_ok=True)
            (folder / _ATTACHMENTS / name).write_bytes(content)
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        manifest = msgspec.structs.replace(
            self.manifest,
            correction=self.correction and _name_of(self.correction),
            companions=tuple(self.companions),
            files={path.relative_to(folder).as_posix(): _sealed(path) for path in paths},
        )
        (folder / MANIFEST).write_bytes(manifest.to_json())
        _sealed(folder / MANIFEST)
        sync_folder(folder)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest | None = None) -> Self:
        """Checks every file against the manifest: the folder's own, unless the caller has read it already."""
        manifest = manifest or Manifest.read(folder)
        verify(folder, manifest)
        attached = [Path(name) for name in manifest.files if name.startswith(f"{_ATTACHMENTS}/")]
        return cls(
            manifest,
            _load_method(manifest.method, folder),
            _load_method(manifest.correction, folder / _CORRECTION) if manifest.correction else None,
            {name: cls._load_companion(folder / _COMPANIONS / name) for name in manifest.companions},
            {path.name: (folder / path).read_bytes() for path in attached},
        )

    @classmethod
    def _load_companion(cls, folder: Path) -> Self:
        """Companions have none of their own, which bounds the work that a crafted model can cause."""
        return cls.load(folder, msgspec.structs.replace(Manifest.read(folder), companions=()))


def check_destination(folder: Path) -> None:
    """Refuse to save where that would delete anything but an earlier model."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise MalsieveError(f"{folder} is a file, and a model is a folder. Choose another name.")
    try:
        own = {MANIFEST, *Manifest.read(folder).files}
    except DamagedStore:  # there is none, or it is another program's
        own = set()
    for path in folder.rglob("*"):
        if not path.is_dir() and path.relative_to(folder).as_posix() not in own:
            raise MalsieveError(f"{folder} holds {path.name}, which is no part of a model. Use a new folder.")


def _fill(folder: Path, written: Path) -> None:
    for path in sorted(written.iterdir(), key=lambda path: path.name == MANIFEST):
        path.rename(folder / path.name)
    sync_folder(folder)


def _swap_in(folder: Path, written: Path) -> None:
    earlier = written.with_suffix(".earlier")
    try:
        if folder.exists():
            folder.rename(earlier)
        written.rename(folder)
    finally:
        if earlier.exists() and not folder.exists():
            earlier.rename(folder)
    sync_folder(folder.parent)
    shutil.rmtree(earlier, ignore_errors=True)


def _name_of(method: Method) -> str:
    return type(method).__module__.rpartition(".")[2].replace("_", "-")


def _sealed(path: Path) -> str:
    """Flush a file to the disk, and give its SHA-256."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())
        return hashlib.file_digest(file, "sha256").hexdigest()


def _load_method(name: str, folder: Path) -> Method:
    if name not in METHODS:
        raise DamagedStore(folder, f"the method '{name}' is unknown", "Upgrade malsieve.")
    method = METHODS[name]
    try:
        return method.load(folder)
    except (MalsieveError, PermissionError):
        raise
    except Exception as error:  # the checksums hold, so this was written wrong, in any way at all
        raise DamagedStore(folder, f"its weights cannot be read ({error})", REPAIR) from error
