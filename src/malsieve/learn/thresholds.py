"""Thresholds for a stated false-positive rate."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from malsieve.learn.metrics import rate_interval

_ROUNDING = 1e-9  # 0.29 * 100 is just under 29 in floating point


class Cut(NamedTuple):
    """Flag where a score is at least `score`."""

    score: float
    target: float  # the false-positive rate asked for
    rate: float  # the rate measured
    low: float  # its exact 95% interval
    high: float
    clean: int  # the clean rows that it was measured on

    @property
    def supported(self) -> bool:
        return self.clean >= clean_needed(self.target)


def clean_needed(rate: float) -> int:
    """With fewer clean rows than this, one false alarm is already more than `rate`."""
    return math.ceil(1 / rate - _ROUNDING)


def threshold_for(clean_scores: ArrayLike, rate: float, malicious_scores: ArrayLike = ()) -> Cut:
    """A threshold that flags at most `rate` of the clean rows, of which there must be at least one.

    With n clean rows, that is anything above the (floor(rate * n) + 1)-th highest. Given malicious scores,
    it sits halfway to the next score up: these rows fare the same, and unseen clean ones get a margin,
    which matters where a few rows are cleanly separated. A NaN score is never flagged.

    >>> cut = threshold_for(range(1, 101), 0.03)
    >>> round(cut.score), cut.rate
    (97, 0.03)
    """
    clean = np.sort(np.nan_to_num(np.asarray(clean_scores, np.float64)))[::-1]
    malicious = np.asarray(malicious_scores, np.float64)
    passed = clean[min(math.floor(rate * len(clean) + _ROUNDING), len(clean) - 1)]
    alarms, caught = clean[clean > passed], malicious[malicious > passed]
    score = np.nextafter(passed, np.inf)
    if len(caught):
        score = max(score, (passed + alarms.min(initial=caught.min())) / 2)
    return Cut(
        float(score), rate, len(alarms) / len(clean), *rate_interval(len(alarms), len(clean)), len(clean)
    )
