"""What a model gains by rejecting the predictions that it is unsure of."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.lab.data.dataset import Dataset, Mask
from malsieve.learn.conformal.carried import assess
from malsieve.learn.metrics import Confusion
from malsieve.learn.model import Model
from malsieve.learn.odds import logit


class Split(msgspec.Struct):
    f1_kept: float
    f1_rejected: float
    errors_rejected: float  # the share of all errors


class Rejection(msgspec.Struct):
    rate: float
    strange: float  # the share of the rows that is unlike anything in training
    conformal: Split
    probability: Split  # rejecting as many rows, those whose log-odds are nearest the threshold


def rejection(model: Model, data: Dataset, scores: NDArray[np.float64]) -> Rejection | None:
    """None for a model that carries no calibration."""
    if not data.size or (found := assess(model, data.table, scores)) is None:
        return None
    flagged = model.flags(scores)
    nearest = np.argsort(np.abs(logit(scores[:, 0]) - logit(np.array(model.threshold))), kind="stable")
    is_near = np.zeros(data.size, bool)
    is_near[nearest[: found.unsure.sum()]] = True

    def split(rejected: Mask) -> Split:
        kept, rest = (Confusion.of(data.labels[rows], flagged[rows]) for rows in (~rejected, rejected))
        errors = kept.fp + kept.fn + rest.fp + rest.fn
        return Split(kept.f1, rest.f1, (rest.fp + rest.fn) / errors if errors else np.nan)

    return Rejection(
        float(found.unsure.mean()), float(found.strange.mean()), split(found.unsure), split(is_near)
    )
