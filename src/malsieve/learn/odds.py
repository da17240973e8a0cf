"""Scores and log-odds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def sigmoid(margins: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray(1 / (1 + np.exp(-np.maximum(margins, -700, dtype=np.float64))))


def logit(scores: NDArray[Any]) -> NDArray[np.float64]:
    """Finite even at 0 and 1."""
    inside = np.clip(scores, 1e-15, 1 - 1e-15, dtype=np.float64)
    return np.asarray(np.log(inside) - np.log1p(-inside))


def softmax(margins: NDArray[Any]) -> NDArray[np.float64]:
    powers = np.exp(margins - margins.max(axis=1, keepdims=True), dtype=np.float64)
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def to_scores(margins: NDArray[Any]) -> NDArray[np.float64]:
    """A Method's scores, from one column of log-odds or one column for each family."""
    return sigmoid(margins) if margins.shape[1] == 1 else softmax(margins)
