"""The Report: the one document behind the library, the command line and the servers."""

import json
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Literal

import msgspec

GapReason = Literal["limit", "encrypted", "unsupported", "damaged", "unreadable", "timeout", "crash"]


class Verdict(StrEnum):
    """Listed worst first, which is their precedence."""

    MALICIOUS = "malicious"
    SUSPICIOUS = "suspicious"
    INCOMPLETE = "incomplete"
    CLEAN = "clean"

    @property
    def rank(self) -> int:
        """0 for the worst verdict."""
        return _RANKS[self]

    @property
    def exit_code(self) -> int:
        return (1, 3, 2, 0)[self.rank]

    @property
    def is_flagged(self) -> bool:
        return self in (Verdict.MALICIOUS, Verdict.SUSPICIOUS)

    def reaches(self, other: "Verdict") -> bool:
        """Whether this is as bad as `other`, or worse."""
        return self.rank <= other.rank

    @staticmethod
    def worst(verdicts: Iterable["Verdict"]) -> "Verdict":
        return min(verdicts, key=_RANKS.__getitem__, default=Verdict.CLEAN)


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Level(StrEnum):
    """How much a piece of evidence weighs. `engine.policy` turns levels into a verdict."""

    MATCH = "match"  # a hash, or a rule that names a threat: malicious
    HINT = "hint"  # a rule marked as a hint: suspicious, and confirms any model
    STRICT = "strict"  # a model past its strict threshold: suspicious, malicious once confirmed
    ALERT = "alert"  # something that clean files do not show: suspicious
    LOOSE = "loose"  # a model past its loose threshold: suspicious once confirmed
    NOTE = "note"  # for the reader; never changes a verdict
    ALLOWED = "allowed"  # the user's word that the file is clean: beats everything


class Evidence(msgspec.Struct, frozen=True):
    layer: str
    name: str
    detail: str
    score: float | None = None
    level: Level = Level.NOTE
    offsets: tuple[int, ...] = ()
    weight: float | None = None  # for one of a model's reasons: how far it moved the score


class Gap(msgspec.Struct, frozen=True):
    """Something that was not read."""

    reason: GapReason
    detail: str


class Report(msgspec.Struct, kw_only=True):
    """What a scan found in one file. `gaps` and `verdict` cover its members too."""

    schema: int = 1
    path: str
    sha256: str | None = None
    size: int | None = None
    type: str = "unknown"
    verdict: Verdict = Verdict.INCOMPLETE
    score: float | None = None
    credibility: float | None = None
    unsure: bool = False
    layers: dict[str, str] = {}
    degraded: bool = False
    evidence: list[Evidence] = []
    gaps: list[Gap] = []
    members: list["Report"] = []

    def walk(self) -> Iterator["Report"]:
        """This report, then those of its members at every depth."""
        yield self
        for member in self.members:
            yield from member.walk()

    def to_json(self) -> str:
        """One line of printable ASCII, so that it is safe on a terminal too."""
        line = msgspec.json.encode(self)
        if line.isascii() and b"\x7f" not in line:
            return line.decode()
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":"))
