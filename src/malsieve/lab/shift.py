"""Which features came and went between two sets of rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.encoder import Encoder
from malsieve.learn.table import Table

_FACTOR = 4
_FEWEST_ROWS = 3
_MOST_NAMED = 10


@dataclass(frozen=True)
class Change:
    feature: str
    before: float  # the share of the rows that have it
    after: float

    def __str__(self) -> str:
        return f"{self.feature} ({self.before:.1%} to {self.after:.1%})"


@dataclass(frozen=True)
class Shift:
    appeared: list[Change]
    vanished: list[Change]


def shift_between(before: Table, after: Table, feature_set: str | None) -> Shift:
    """Features that became four times as common, or as rare, largest change first."""
    earlier, later = _shares(before, feature_set), _shares(after, feature_set)
    changes = [Change(name, earlier.get(name, 0), later.get(name, 0)) for name in sorted(earlier | later)]
    changes.sort(key=lambda change: -abs(change.after - change.before))
    floor = _FEWEST_ROWS / min(before.size, after.size)
    return Shift(
        [change for change in changes if change.after >= max(_FACTOR * change.before, floor)][:_MOST_NAMED],
        [change for change in changes if change.before >= max(_FACTOR * change.after, floor)][:_MOST_NAMED],
    )


def _shares(table: Table, feature_set: str | None) -> dict[str, float]:
    encoder = Encoder.fit(table)
    matrix = encoder.encode(table)
    sparse = np.bincount(matrix.sparse.columns, minlength=matrix.sparse.width)
    counts: NDArray[np.intp] = np.concatenate([(np.abs(matrix.dense) > 0).sum(axis=0), sparse])
    shares = (counts / table.size).tolist()
    if feature_set == "ember":
        from malsieve.features.ember.layout import NAMES

        # A numbered place is a bucket of hashes or of a histogram, and would tell a reader nothing.
        named = zip([*NAMES, *encoder.names[len(NAMES) :]], shares, strict=True)
        return {name: share for name, share in named if not name.partition(".")[2].isdecimal()}
    return dict(zip(encoder.names, shares, strict=True))
