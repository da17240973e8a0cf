"""Thresholds from held-out scores: for a stated false-positive rate, and for answering "unknown"."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from malsieve.learn.manifest import Threshold
from malsieve.learn.metrics import rate_interval

STRICT_RATE, LOOSE_RATE = 0.001, 0.01
_LOST_SHARE, _HIGHEST_FLOOR = 0.01, 0.9
_ROUNDING = 1e-9  # 0.29 * 100 is just under 29 in floating point


def clean_needed(rate: float) -> int:
    """With fewer clean rows than this, one false alarm is already more than `rate`."""
    return math.ceil(1 / rate - _ROUNDING)


def fit_threshold(clean_scores: ArrayLike, rate: float, malicious_scores: ArrayLike = ()) -> Threshold:
    """A threshold that at most `rate` of these clean rows pass. There must be one row at least.

    With n clean rows, that is the (floor(rate * n) + 1)-th highest score. Given malicious scores, it moves
    halfway to the next score up: these rows fare the same, and unseen clean ones get a margin, which
    matters where a few rows are cleanly separated. A NaN score never passes.

    Where n is too small for `rate`, the threshold states the tightest rate that it can, 1 / n.

    >>> threshold = fit_threshold(np.arange(1, 101) / 100, 0.03)
    >>> threshold.score, threshold.measured
    (0.97, 0.03)
    """
    clean = np.sort(np.nan_to_num(np.asarray(clean_scores, np.float64)))[::-1]
    malicious = np.asarray(malicious_scores, np.float64)
    score = clean[min(math.floor(rate * len(clean) + _ROUNDING), len(clean) - 1)]
    alarms, caught = clean[clean > score], malicious[malicious > score]
    if len(caught):
        next_up = alarms.min(initial=caught.min())
        score = min((score + next_up) / 2, np.nextafter(next_up, 0))
    return Threshold(
        float(score),
        rate=max(rate, 1 / len(clean)),
        measured=len(alarms) / len(clean),
        interval=(*rate_interval(len(alarms), len(clean)),),
        clean=len(clean),
        recall=len(caught) / len(malicious) if len(malicious) else None,
    )


def unknown_floor(scores: NDArray[np.float64], classes: NDArray[np.intp]) -> float:
    """The least winning score that names a family: it costs about 1% of the right held-out answers.

    With few of those, it lies halfway between chance and the weakest, since unseen files will score lower.
    """
    judged = np.isfinite(scores).all(axis=1)
    scores, classes = scores[judged], classes[judged]
    right = scores.max(axis=1)[scores.argmax(axis=1) == classes]
    if not len(right):
        return 0.5
    floor = np.quantile(right, _LOST_SHARE, method="lower")
    if len(right) < 1 / _LOST_SHARE:
        floor = (floor + 1 / scores.shape[1]) / 2
    return min(float(floor), _HIGHEST_FLOOR)
