"""Mishra's (2003) opcode similarity: the share of two programs that lies in long common runs.

Two windows of three opcodes match if they hold the same ones in any order, and a run counts from six
matching windows on. So a place is in a run exactly if some stretch of six windows through it occurs in the
other program. Looking stretches up takes no table of all pairs, however repetitive the code.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

WINDOW = 3
RUN = 6
COVERED = RUN + WINDOW - 1  # opcodes in the shortest run
MOST_DOTS_PER_STRETCH = 4

Stretches = NDArray[np.uint64]


def stretches(opcodes: ArrayLike) -> Stretches:
    """A 64-bit hash of the stretch that starts at each place, for opcodes given as numbers."""
    mixed = _mix(np.asarray(opcodes).astype(np.uint64) + np.uint64(1))
    if len(mixed) < COVERED:
        return mixed[:0]
    windows = _mix(mixed[:-2] + mixed[1:-1] + mixed[2:])  # a sum forgets the order
    return np.asarray(sliding_window_view(windows, RUN) @ (_mix(np.arange(1, RUN + 1, dtype=np.uint64)) | 1))


def similarity(first: Stretches, second: Stretches) -> float:
    """From 0 to 1: the mean of the two programs' shares."""
    return (_covered_share(first, second) + _covered_share(second, first)) / 2


def dots(first: Stretches, second: Stretches) -> NDArray[np.intp]:
    """Places in the first and in the second program where the same stretch starts, for a dot plot."""
    order = np.argsort(second, kind="stable")
    lows, highs = (np.searchsorted(second[order], first, side) for side in ("left", "right"))
    # Of a stretch that is everywhere, the occurrences nearest the diagonal say most.
    by_first = np.argsort(first, kind="stable")
    repeats = np.empty(len(first), np.intp)
    repeats[by_first] = np.arange(len(first)) - np.searchsorted(first[by_first], first[by_first])
    lows = np.maximum(lows, np.minimum(lows + repeats, highs - MOST_DOTS_PER_STRETCH))
    candidates = lows[:, None] + np.arange(MOST_DOTS_PER_STRETCH)
    places, choices = np.nonzero(candidates < highs[:, None])
    return np.column_stack([places, order[candidates[places, choices]]])


def _covered_share(own: Stretches, others: Stretches) -> float:
    if not len(own) or not len(others):
        return 0.0
    others = np.sort(others)
    shared = others[np.searchsorted(others[:-1], own)] == own
    return float(np.mean(np.convolve(shared, np.ones(COVERED)) > 0))


def _mix(values: Stretches) -> Stretches:
    """The finaliser of SplitMix64."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ values >> 31)
