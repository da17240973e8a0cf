"""What a model says about itself. A scan reads this at start-up, so it imports no numpy."""

import hashlib
from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec

from malsieve.core.documents import decode_document
from malsieve.core.errors import DamagedStore

FORMAT = 1
MANIFEST = "manifest.json"
REPAIR = "Add or train the model again, or go back with `malsieve models rollback`."

Target = Literal["label", "family"]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
FileName = Annotated[str, msgspec.Meta(pattern=r"\A\w[\w.-]*(/\w[\w.-]*)*\Z", max_length=200)]
"""A path that cannot leave its folder, on any system."""


class Threshold(msgspec.Struct, frozen=True, omit_defaults=True):
    """Scores strictly above `score` pass."""

    score: Share
    rate: Share  # the false-positive rate that it was set for
    measured: Share | None = None  # the rate on held-out clean rows
    interval: tuple[Share, Share] | None = None  # 95%, around `measured`
    clean: int | None = None  # how many such rows there were
    recall: Share | None = None


class Columns(msgspec.Struct, frozen=True, omit_defaults=True):
    """The columns that a table has, or that a model knows."""

    vector: int = 0  # its width
    numbers: tuple[str, ...] = ()
    tokens: bool = False
    sequence: bool = False
    text: bool = False

    @property
    def names(self) -> list[str]:
        kinds = ("vector", "tokens", "sequence", "text")
        return [*self.numbers, *(kind for kind in kinds if getattr(self, kind))]

    def missing_from(self, found: "Columns") -> list[str]:
        present = set(found.names)
        return [name for name in self.names if name not in present]


class Provenance(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a model was trained on, and how."""

    sources: tuple[str, ...] = ()
    rows: int | None = None
    malicious: int | None = None
    first: str | None = None  # ISO dates
    last: str | None = None
    seed: int | None = None
    options: dict[str, str] = {}
    credit: str = ""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    method: str
    target: Target = "label"
    finds: str = "malware"
    columns: Columns = Columns()
    feature_set: str | None = None  # None where it cannot be computed from a file
    feature_version: int | None = None
    types: tuple[str, ...] | None = None  # the file types it judges; None for all that its feature set reads
    strict: Threshold | None = None
    loose: Threshold | None = None
    alone: Literal["strict", "loose", "never"] = "strict"  # the threshold past which it needs no confirming
    families: tuple[str, ...] = ()
    unknown_below: tuple[float, ...] = ()  # by family, the least score that names it
    data: Provenance = Provenance()
    notes: tuple[str, ...] = ()  # what the user did to it, each led by one word such as `calibrated`

    # `Model.save` fills these in.
    correction: str | None = None  # a method's name
    companions: Annotated[tuple[FileName, ...], msgspec.Meta(max_length=8)] = ()
    files: dict[FileName, str] = {}  # the SHA-256 of every other file in the folder

    def __post_init__(self) -> None:
        if (self.target == "family") != bool(self.families):
            raise ValueError("a model lists families if, and only if, its target is `family`")
        if any(name.partition("/")[0] == MANIFEST for name in self.files):
            raise ValueError("a manifest cannot list itself")
        if len(self.unknown_below) not in (0, len(self.families)):
            raise ValueError("`unknown_below` needs one score for each family")

    @property
    def alarm(self) -> Threshold | None:
        """The threshold past which a scan flags on this model's word alone."""
        if self.target == "family" or self.alone == "never":
            return None
        return self.loose if self.alone == "loose" else self.strict or self.loose

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n"

    @classmethod
    def from_json(cls, content: bytes, origin: object) -> Self:
        return decode_document(content, cls, FORMAT, origin, REPAIR)

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.from_json(read_part(folder / MANIFEST), folder / MANIFEST)


def read_part(path: Path) -> bytes:
    """One of a model's files."""
    if not path.is_file():
        raise DamagedStore(path, "the file is missing", REPAIR)
    return path.read_bytes()


def verify(folder: Path, manifest: Manifest) -> None:
    for name, checksum in manifest.files.items():
        if hashlib.sha256(read_part(folder / name)).hexdigest() != checksum:
            raise DamagedStore(folder / name, "the file does not match its checksum", REPAIR)
