"""Defaults for trees on dated Android data, chosen for recall in the year after training."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from malsieve.core.progress import Progress, silent
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.model import Model

# A rare token is often a whole family's mark, so small leaves are allowed, and hardly shrunk.
TREE_OPTIONS = {"trees": "600", "rate": "0.06", "min-leaf": "5", "l2": "0.01", "columns": "0.3"}

_HALF_LIFE = np.timedelta64(270, "D")
_FEWEST_ROWS = 10_000  # smaller sets have no old rows to spare


def train_tuned(data: Dataset, plan: Plan, progress: Progress = silent) -> Model:
    """As `train`, with these defaults where they apply. The plan's own options win."""
    applies = data.feature_set == "android" and plan.method == "trees" and plan.target == "label"
    weights = forward_weights(data) if applies and data.size >= _FEWEST_ROWS else None
    if weights is not None:
        plan = replace(plan, options={**TREE_OPTIONS, **plan.options})
    return train(data, plan, progress, weights)


def forward_weights(data: Dataset) -> NDArray[np.float64] | None:
    """Recent rows count more, and n alike rows count as the root of n, so one app generator cannot dominate.

    None where some row has no date, since an old row cannot then be told from a new one.
    """
    if data.dates is None or np.isnat(data.dates).any():
        return None
    _, kinds, counts = np.unique(
        Traits.of(data.table).fingerprints(), return_inverse=True, return_counts=True
    )
    recency = 0.5 ** ((data.dates.max() - data.dates) / _HALF_LIFE)
    weights = recency / np.sqrt(counts[kinds])
    return np.asarray(weights / weights.mean())
