"""What every way of keeping a detector fresh provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.conformal.calibration import REJECTION_BUDGET
from malsieve.learn.conformal.evaluators import Problem
from malsieve.learn.method import Lesson, Method, chosen_option
from malsieve.learn.methods import METHODS
from malsieve.learn.table import Indices, Table
from malsieve.store import compilers


@dataclass(frozen=True)
class Setup:
    method: str = "trees"
    options: Mapping[str, str] = field(default_factory=dict)  # the strategy's and the method's
    pseudo_labels: bool = False
    rejection_budget: float = REJECTION_BUDGET
    seed: int = 0

    def choice(self, option: str, choices: Collection[str]) -> str:
        return chosen_option(self.options, option, choices)

    def fit(self, table: Table, labels: Indices) -> Method:
        method = METHODS[self.method]
        options = {name: value for name, value in self.options.items() if name in method.options}
        return method.fit(table, Lesson(labels, background=compilers.FOLDER, options=options, seed=self.seed))

    def problem(self, table: Table, labels: Indices) -> Problem:
        return Problem(table, labels, self.fit, self.rejection_budget, self.seed)


class Prediction(NamedTuple):
    flagged: NDArray[np.bool_]
    unsure: NDArray[np.bool_]
    credibility: NDArray[np.float64]  # NaN where the strategy has no such notion
    figures: NDArray[np.float64]  # whatever the strategy wants back when it chooses or learns these rows

    def take(self, rows: Indices) -> "Prediction":
        return Prediction._make(column[rows] for column in self)


class Strategy(ABC):
    """It is given features alone. A label reaches it only through `learn`, for a row that it chose."""

    options: ClassVar[Mapping[str, str]] = {}  # what `replay --option NAME=VALUE` takes, with a line of help

    @abstractmethod
    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        """Learn the training period, whose oldest row comes first."""

    @abstractmethod
    def predict(self, table: Table) -> Prediction: ...

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        """The rows of a period to buy labels for."""
        return np.empty(0, np.intp)

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:  # noqa: B027
        """Take in the rows that it chose, with what it had said of them."""

    @abstractmethod
    def raises_alarm(self, prediction: Prediction) -> bool:
        """Asked once at the end of each period, when the labels that are due have come."""
