"""How good a set of scores or decisions is. Malware is the positive class; an undefined figure is NaN."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from malsieve.learn.table import Floats

TAIL = 0.025  # every interval is a two-sided 95% one


class Interval(NamedTuple):
    low: float
    high: float


class Confusion(NamedTuple):
    """The four outcomes of flagging files."""

    tp: int
    fp: int
    fn: int
    tn: int

    @classmethod
    def of(cls, labels: ArrayLike, flagged: ArrayLike) -> Self:
        outcomes = 2 * np.asarray(labels, bool).astype(np.intp) + np.asarray(flagged, bool)
        tn, fp, fn, tp = np.bincount(outcomes, minlength=4).tolist()
        return cls(tp, fp, fn, tn)

    @property
    def recall(self) -> float:
        return _ratio(self.tp, self.tp + self.fn)

    @property
    def precision(self) -> float:
        return _ratio(self.tp, self.tp + self.fp)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.tp, 2 * self.tp + self.fp + self.fn)

    @property
    def fpr(self) -> float:
        return _ratio(self.fp, self.fp + self.tn)

    @property
    def fnr(self) -> float:
        return _ratio(self.fn, self.tp + self.fn)


def roc_curve(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """False-positive rates and recalls, from flagging nothing to flagging everything."""
    malicious, clean = _by_score(labels, scores)
    return _running_share(clean), _running_share(malicious)


def roc_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a malicious row outscores a clean one; a tie counts half."""
    fpr, recall = roc_curve(labels, scores)
    return float(np.trapezoid(recall, fpr)) if len(fpr) > 1 else math.nan


def pr_auc(labels: ArrayLike, scores: ArrayLike) -> float:
    """Average precision: each gain in recall, weighted by the precision at which it comes."""
    malicious, clean = _by_score(labels, scores)
    if not (malicious.any() and clean.any()):
        return math.nan
    precision = np.cumsum(malicious) / np.cumsum(malicious + clean)
    return float(precision @ malicious / malicious.sum())


def recall_at(labels: ArrayLike, scores: ArrayLike, rate: float) -> float:
    """The best recall of any threshold that flags at most `rate` of the clean rows."""
    fpr, recall = roc_curve(labels, scores)
    return float(recall[fpr <= rate].max()) if fpr[-1] == 1 else math.nan


def f1_by_class(truth: ArrayLike, predicted: ArrayLike) -> dict[Any, float]:
    """F1 for each class in `truth`. Any other answer, such as "unknown", is a miss."""
    truth, predicted = np.asarray(truth), np.asarray(predicted)
    return {name: Confusion.of(truth == name, predicted == name).f1 for name in sorted(set(truth.tolist()))}


def macro_f1(truth: ArrayLike, predicted: ArrayLike) -> float:
    by_class = f1_by_class(truth, predicted)
    return _ratio(sum(by_class.values()), len(by_class))


def aut(values: Sequence[float]) -> float:
    """Area under time (Pendlebury et al. 2019): the mean height of a figure's curve over successive periods.

    >>> round(aut([0.9, 0.8, 0.4]), 3)
    0.725
    """
    if len(values) < 2:
        raise ValueError("AUT needs at least two periods")
    return float(np.trapezoid(values)) / (len(values) - 1)


def rate_interval(hits: int, trials: int) -> Interval:
    """The exact (Clopper-Pearson) interval of a rate."""
    from scipy.special import betaincinv

    return Interval(
        float(betaincinv(hits, trials - hits + 1, TAIL)) if hits else 0.0,
        float(betaincinv(hits + 1, trials - hits, 1 - TAIL)) if hits < trials else 1.0,
    )


def auc_interval(labels: ArrayLike, scores: ArrayLike) -> Interval:
    """DeLong's interval of the ROC AUC, which costs one sort where a bootstrap costs hundreds."""
    malicious, clean = _by_score(labels, scores)
    if min(malicious.sum(), clean.sum()) < 2:
        return Interval(math.nan, math.nan)
    auc, variance = roc_auc(labels, scores), 0.0
    for own, other, mean in ((clean, malicious, auc), (malicious, clean, 1 - auc)):
        outscored_by = (np.cumsum(other) - other / 2) / other.sum()
        variance += own @ (outscored_by - mean) ** 2 / (own.sum() - 1) / own.sum()
    margin = NormalDist().inv_cdf(1 - TAIL) * math.sqrt(variance)
    return Interval(max(auc - margin, 0.0), min(auc + margin, 1.0))


def _by_score(labels: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
    """How many malicious and how many clean rows have each distinct score, highest score first."""
    _, ranks = np.unique(-np.asarray(scores, np.float64), return_inverse=True)
    malicious = np.bincount(ranks, np.asarray(labels, bool)).astype(np.float64)
    return malicious, np.bincount(ranks) - malicious


def _running_share(counts: Floats) -> Floats:
    shares: Floats = np.concatenate([[0.0], np.cumsum(counts)]) / (counts.sum() or math.nan)
    return shares


def _ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan
