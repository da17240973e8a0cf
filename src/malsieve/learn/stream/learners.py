"""DroidEvolver's five online linear learners (Xu et al. 2019), on binary features.

A row is the numbers of the features that it has, and a label is -1 or +1. There is no bias.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.table import Indices


class Learner(ABC):
    def __init__(self, width: int = 0) -> None:
        self._weights = np.zeros(width)
        self._seen = np.zeros(width)  # updates that each feature took part in
        self._steps = 0

    @property
    def scale(self) -> float:
        """What the stored weights are multiplied by."""
        return 1.0

    def grow(self, width: int) -> None:
        """Make room for new features, which count for nothing until an update."""
        added = (0, width - len(self._weights))
        self._weights, self._seen = np.pad(self._weights, added), np.pad(self._seen, added)

    def score(self, row: Indices) -> float:
        return self.scale * float(self._weights[row].sum())

    def scores(self, features: Indices, rows: Indices, count: int) -> NDArray[np.float64]:
        """Of `count` rows at once, given each feature that they have with the row that has it."""
        return np.asarray(self.scale * np.bincount(rows, self._weights[features], count))

    def learn(self, row: Indices, label: int) -> bool:
        """Says whether the weights moved, which they do only where the hinge loss is above 0."""
        loss = 1 - label * self.score(row)
        self._steps += 1
        if loss <= 0 or not len(row):
            return False
        self._weights[row] += label * self._step(self._seen[row], loss)
        self._seen[row] += 1
        return True

    @abstractmethod
    def _step(self, seen: NDArray[np.float64], loss: float) -> NDArray[np.float64] | float:
        """How far the weights of the row's features move towards the label."""


class PassiveAggressive(Learner):
    """PA-I with C = 1 (Crammer et al. 2006)."""

    def _step(self, seen: NDArray[np.float64], loss: float) -> float:
        return min(1, loss / len(seen))


class GradientDescent(Learner):
    """OGD with η = 1 (Zinkevich 2003)."""

    def _step(self, seen: NDArray[np.float64], loss: float) -> float:
        return 1 / math.sqrt(self._steps)


class Arow(Learner):
    """Diagonal AROW with r = 1 (Crammer et al. 2009). n updates leave a variance of 1 / (1 + n)."""

    def _step(self, seen: NDArray[np.float64], loss: float) -> NDArray[np.float64]:
        variances = 1 / (1 + seen)
        return np.asarray(loss * variances / (variances.sum() + 1))


class DualAveraging(Learner):
    """RDA (Xiao 2010): the mean of all steps, so that its weights shrink even without an update."""

    @property
    def scale(self) -> float:
        return 1 / max(self._steps, 1)

    def _step(self, seen: NDArray[np.float64], loss: float) -> float:
        return 1


class AdaFobos(Learner):
    """Ada-FOBOS with η = 1 and δ = 10 (Duchi et al. 2011)."""

    def _step(self, seen: NDArray[np.float64], loss: float) -> NDArray[np.float64]:
        return np.asarray(1 / (10 + np.sqrt(seen + 1)))


LEARNERS = (PassiveAggressive, GradientDescent, Arow, DualAveraging, AdaFobos)
