"""P-values, credibility and confidence, and the cutoffs under which a prediction is rejected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from malsieve.learn.table import Floats, Indices

_GRID = 101


def p_values(reference: Floats, strangeness: Floats, smoothed: bool = False) -> Floats:
    """The share of a sorted reference that is at least as strange as each value.

    `smoothed` counts the value itself in, which makes the usual guarantee hold for any size of reference.

    >>> p_values(np.array([-2, -1, -0.5, 0.5]), np.array([-0.8, -0.2]))
    array([0.5 , 0.25])
    """
    order = np.argsort(strangeness)  # searching in order is so much kinder to the cache that sorting pays
    stranger = np.empty(len(order))
    stranger[order] = len(reference) - np.searchsorted(reference, strangeness[order])
    return (stranger + smoothed) / max(len(reference) + smoothed, 1)


def margin_strangeness(scores: Floats) -> Floats:
    """How unlike each class a method's scores make each row. Only the order matters to a p-value."""
    return np.hstack([scores, -scores]) if scores.shape[1] == 1 else -scores


@dataclass(frozen=True)
class Reference:
    """For each class, the sorted strangeness of held-out rows that truly belong to it."""

    classes: Sequence[Floats]

    @classmethod
    def of(cls, strangeness: Floats, classes: Indices) -> Self:
        return cls([np.sort(column[classes == number]) for number, column in enumerate(strangeness.T)])

    def p_values(self, strangeness: Floats) -> Floats:
        return np.column_stack([p_values(*pair) for pair in zip(self.classes, strangeness.T, strict=True)])

    def own_p_values(self, strangeness: Floats, classes: Indices) -> Floats:
        """For the very rows that make up the reference: each is left out of its own class."""
        found = self.p_values(strangeness)
        own = np.arange(len(classes)), classes
        sizes = np.array([len(reference) for reference in self.classes])[classes]
        found[own] = (np.rint(found[own] * sizes) - 1) / np.maximum(sizes - 1, 1)
        return found


def credibility(found: Floats, predicted: Indices) -> Floats:
    """The p-value of the predicted class."""
    return found[np.arange(len(found)), predicted]


def confidence(found: Floats, predicted: Indices) -> Floats:
    """One minus the largest p-value of any other class."""
    is_predicted = np.arange(found.shape[1]) == predicted[:, None]
    return np.asarray(1 - np.where(is_predicted, 0, found).max(axis=1))


def fit_cutoffs(credible: Floats, predicted: Indices, labels: Indices, budget: float) -> Floats:
    """For clean and for malicious predictions, the least credibility at which they are kept.

    They give kept rows the best F1, while rejecting at most `budget` of either prediction. Rejecting a clean
    prediction cannot lower that F1, and drift brings misses that held-out rows lack, so the clean side uses
    its whole budget. The malicious side takes the best of a grid of quantiles, and the lowest among equals.
    """
    is_flagged = predicted == 1
    clean_cutoff = _quantiles(credible[~is_flagged], budget)[-1]
    missed = (~is_flagged & (labels == 1) & (credible >= clean_cutoff)).sum()
    grid = _quantiles(credible[is_flagged], budget)
    kept = credible[is_flagged] >= grid[:, None]
    caught = (kept & (labels[is_flagged] == 1)).sum(axis=1)
    f1 = 2 * caught / np.maximum(caught + kept.sum(axis=1) + missed, 1)
    return np.array([clean_cutoff, grid[f1.argmax()]])


def _quantiles(values: Floats, highest: float) -> Floats:
    """Cutoffs that reject from none of the values up to this share of them."""
    places = (np.linspace(0, highest, _GRID) * len(values)).astype(np.intp)
    return np.asarray(np.append(np.sort(values), 1)[places] * (places > 0))
