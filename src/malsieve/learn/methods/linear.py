"""A linear support vector machine, as in Drebin (Arp et al. 2014). A score of 0.5 is on its boundary."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.core.extras import needs_extra
from malsieve.learn.encoder import Encoder
from malsieve.learn.matrix import Matrix
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import to_scores
from malsieve.learn.table import Table
from malsieve.learn.tensors import pack

LOG_ODDS_PER_MARGIN = 2  # the squared hinge estimates 2p - 1, which has this slope at the boundary
_FILE = "linear.safetensors"
_FARTHEST = 5  # standard deviations, so that one absurd field cannot decide alone


@dataclass(frozen=True)
class Linear(Method):
    encoder: Encoder
    scaling: NDArray[np.float32]  # each dense column's centre and spread: (2, columns)
    weights: NDArray[np.float64]  # (columns, outputs)
    bias: NDArray[np.float64]

    options: ClassVar = {"C": "the cost of an error; smaller values regularise more (0.1; 1 for sequences)"}

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        with needs_extra("train"):
            from sklearn.svm import LinearSVC

        # Shares of grams make far shorter rows than tokens do, and so need larger weights.
        cost = lesson.positive("C", 1.0 if table.sequence or table.text else 0.1)
        lesson.progress("Fitting the machine", 0, None)
        encoder = Encoder.fit(table, lesson.features)
        matrix = encoder.encode(table)
        machine = LinearSVC(C=cost, dual=False, random_state=lesson.seed)
        # The warnings are of empty columns, and of the last digits not settling.
        with warnings.catch_warnings(action="ignore"):
            logs = _signed_log(matrix.dense)
            scaling = np.nan_to_num([np.nanmean(logs, axis=0), np.nanstd(logs, axis=0)])
            scaling[1, scaling[1] < 1e-6] = 1
            machine.fit(_scaled(matrix, scaling).for_fitting(), lesson.classes, lesson.weights)
        planes = np.column_stack([machine.coef_, machine.intercept_]) * LOG_ODDS_PER_MARGIN
        if lesson.target == "family":
            planes = _by_family(planes, machine.classes_, lesson.outputs)
        return cls(encoder, scaling, planes[:, :-1].T.copy(), planes[:, -1].copy())

    def score(self, table: Table) -> NDArray[np.float64]:
        return to_scores(self._matrix(table).times(self.weights) + self.bias)

    def explain(self, table: Table) -> list[Contribution]:
        row = self._matrix(table.take(np.array([0]))).toarray()[0]
        winner = (row @ self.weights + self.bias).argmax()
        return self.encoder.contributions(row * self.weights[:, winner])

    def _matrix(self, table: Table) -> Matrix:
        return _scaled(self.encoder.encode(table), self.scaling)

    def encoding(self) -> Encoder:
        return self.encoder

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        (folder / _FILE).write_bytes(
            pack({"scaling": self.scaling, "weights": self.weights, "bias": self.bias})
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        method = cls(Encoder.load(folder), **load_file(folder / _FILE))
        method.score(Table(1))  # arrays of the wrong shape fail here, and not in a scan
        return method


def _signed_log(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Sizes and counts have long tails."""
    return np.asarray(np.copysign(np.log1p(np.minimum(np.abs(values), np.float32(1e38))), values))


def _scaled(matrix: Matrix, scaling: NDArray[np.float32]) -> Matrix:
    """Standard scores for the dense columns, with missing values at the centre."""
    centre, spread = scaling
    standard = np.nan_to_num((_signed_log(matrix.dense) - centre) / spread, copy=False)
    return replace(matrix, dense=standard.clip(-_FARTHEST, _FARTHEST, out=standard))


def _by_family(planes: NDArray[np.float64], seen: NDArray[np.intp], families: int) -> NDArray[np.float64]:
    """Two classes share one plane, and a family with no rows has none."""
    full = np.zeros((families, planes.shape[1]))
    full[:, -1] = -100
    full[seen] = np.vstack([-planes, planes]) / 2 if len(planes) == 1 else planes
    return full


METHOD = Linear
