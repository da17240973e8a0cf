"""Counts of adjacent characters, and what follows from them (Kaspersky Lab, 2016)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.table import Floats
from malsieve.learn.text.characters import CODES, OTHER, Characters

WINDOW = 12  # pairs


class PairScores(NamedTuple):
    """By text. NaN where it has no pair of ASCII characters."""

    authenticity: Floats  # the geometric mean of its pairs' counts in clean text
    worst_window: Floats  # the least authenticity of any WINDOW pairs in a row
    malice: Floats  # the mean of log P(b | a) in gibberish less that in clean text


def count_pairs(texts: Characters, weights: Floats) -> Floats:
    """Shape (CODES, CODES), from a weight for each text."""
    pairs, rows = _pairs(texts)
    return np.bincount(pairs, weights[rows], CODES * CODES).reshape(CODES, CODES).astype(np.float64)


def score_pairs(texts: Characters, clean: Floats, gibberish: Floats) -> PairScores:
    from malsieve.learn.text.kernels import pair_means

    logs = np.log(np.maximum(clean, 1))  # an unseen pair counts as 1
    ratios = _log_transitions(gibberish) - _log_transitions(clean)
    whole, worst, malice = pair_means(texts.codes, texts.offsets, logs, ratios, WINDOW)
    return PairScores(np.exp(whole), np.exp(worst), malice)


def fewest_errors(authenticity: Floats, is_gibberish: NDArray[np.bool_]) -> float:
    """The authenticity below which to call a text gibberish: midway between two neighbours, in log space.

    Each class counts the same, or with far more clean texts nothing would be below it.

    >>> round(fewest_errors(np.array([9.0, 16, 100, 1600, 2000]), np.array([1, 1, 1, 0, 0], bool)))
    400
    """
    known = ~np.isnan(authenticity)
    values, places = np.unique(authenticity[known], return_inverse=True)
    if len(values) < 2:
        return 1.0
    worth = np.where(is_gibberish, (~is_gibberish).sum(), -is_gibberish.sum())
    gains = np.bincount(places, worth[known]).cumsum()
    last = int(gains[:-1].argmax())
    return float(np.sqrt(values[last] * values[last + 1]))


def _pairs(texts: Characters) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    first, second, rows = texts.codes[:-1].astype(np.intp), texts.codes[1:], texts.rows
    counted = (rows[:-1] == rows[1:]) & (first != OTHER) & (second != OTHER)
    return (first * CODES + second)[counted], rows[1:][counted]


def _log_transitions(counts: Floats) -> Floats:
    return np.asarray(np.log((counts + 1) / (counts + 1).sum(axis=1, keepdims=True)))
