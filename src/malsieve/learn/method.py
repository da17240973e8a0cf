"""The one interface behind train, evaluate, calibrate, replay and scan."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.learn.manifest import Target
from malsieve.learn.table import Table

if TYPE_CHECKING:
    from malsieve.learn.encoder import Encoder

N = TypeVar("N", int, float)


@dataclass(frozen=True)
class Lesson:
    """What a method is to learn about a table's rows, and how."""

    classes: NDArray[np.intp]  # 0 clean and 1 malicious, or for families their number from 0
    target: Target = "label"
    weights: NDArray[np.float64] | None = None
    families: Sequence[str] | None = None  # by row, where the data names them; "" for none
    groups: NDArray[np.intp] | None = None  # near-duplicates, which an inner split keeps together
    offsets: NDArray[np.float64] | None = None  # log-odds that each row starts from, for a correction
    features: Collection[str] | None = None  # the only ones to use, where they were selected
    background: Path | None = None  # models of ordinary compilers' code, for methods that duel with them
    options: Mapping[str, str] = field(default_factory=dict)  # only names in `Method.options`
    seed: int = 0
    progress: Progress = silent

    @property
    def outputs(self) -> int:
        """The columns of `Method.score`."""
        return 1 if self.target == "label" else int(self.classes.max()) + 1

    def choice(self, option: str, choices: Collection[str]) -> str:
        return chosen_option(self.options, option, choices)

    def number(self, option: str, default: N) -> N:
        """An option that must be a number, of the default's type and not negative."""
        text = self.options.get(option)
        try:
            value = default if text is None else type(default)(text)
            if 0 <= value < math.inf:
                return value
        except ValueError:
            pass
        raise MalsieveError(f"The option {option} takes a number such as {default}, not '{text}'.")

    def positive(self, option: str, default: N) -> N:
        if not (value := self.number(option, default)):
            raise MalsieveError(f"The option {option} must be above 0.")
        return value


def chosen_option(options: Mapping[str, str], option: str, choices: Collection[str]) -> str:
    """An option that must be one of some words. The first is the default."""
    chosen = options.get(option, next(iter(choices)))
    if chosen not in choices:
        raise MalsieveError(f"The option {option} takes one of {', '.join(choices)}, not '{chosen}'.")
    return chosen


def described_options(options: Mapping[str, str]) -> str:
    return "; ".join(f"{name}: {meaning}" for name, meaning in options.items()) or "none"


class Contribution(NamedTuple):
    feature: str  # a column, a token or `vector[INDEX]`
    weight: float  # positive where it raised the score


class Method(ABC):
    """A fitted way of scoring rows. It holds its own vocabulary and scaling, so it takes any Table."""

    targets: ClassVar[frozenset[Target]] = frozenset({"label", "family"})
    needs_clean: ClassVar[bool] = True  # whether it needs clean rows to learn detection
    knows_unknown: ClassVar[bool] = False  # whether a family's score is under 0.5 for strangers, by design
    feature_set: ClassVar[str | None] = None  # its default for raw files; None to go by their type
    options: ClassVar[Mapping[str, str]] = {}  # what `train --option NAME=VALUE` takes, with a line of help

    @classmethod
    @abstractmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        """The same table and lesson give the same model."""

    @abstractmethod
    def score(self, table: Table) -> NDArray[np.float64]:
        """Scores from 0 to 1, with a row of NaN where it cannot judge.

        The shape is (rows, 1) for detection, higher for malware, and (rows, families) for families.
        """

    @abstractmethod
    def explain(self, table: Table) -> list[Contribution]:
        """What moved the first row's score (for families, the winner's), strongest first."""

    def encoding(self) -> "Encoder | None":
        """The columns that it reads, where it reads them through an Encoder."""
        return None

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write JSON or safetensors files: loading must run no code."""

    @classmethod
    @abstractmethod
    def load(cls, folder: Path) -> Self: ...
