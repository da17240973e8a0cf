"""Which rows are most worth a label: those in doubt, with many copies, and unlike each other."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.conformal.calibration import Assessment
from malsieve.learn.likeness.index import NEAR_DUPLICATE, LikenessIndex
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Indices

DOUBT_WIDTH = 0.4
WORTH_OF_UNSURE = 0.05
REPEAT_DISCOUNT = 0.2  # for each answer in hand, net of those that contradict it
_EASED_BY_CREDIBILITY = 0.9
_CROWDING = 6  # the power of likeness by which a chosen row lowers the worth of the others
_CANDIDATES, _FEWEST_CANDIDATES = 4, 2000  # for each row wanted, and in all


class Query(NamedTuple):
    row: int
    worth: float
    alike: int  # the other rows that it stands for


def doubt(margins: NDArray[np.float64]) -> NDArray[np.float64]:
    """About the chance that a decision is wrong, for margins on the scale of a `KernelMachine`."""
    return sigmoid(-np.abs(margins) / DOUBT_WIDTH)


def review_worth(margins: NDArray[np.float64], assessment: Assessment | None) -> NDArray[np.float64]:
    """Doubt, less for a credible prediction and more for a rejected one; 0 where the model abstained."""
    worth = doubt(margins)
    if assessment:
        worth = (
            worth * (1 - _EASED_BY_CREDIBILITY * assessment.credibility) + WORTH_OF_UNSURE * assessment.unsure
        )
    return np.nan_to_num(worth)


def choose_queries(
    traits: Traits, worth: NDArray[np.float64], count: int, answered: Traits | None = None
) -> list[Query]:
    """At most `count` rows, best first. None is a near-duplicate of another, or of a row in `answered`."""
    _, firsts, copies = np.unique(traits.fingerprints(), return_index=True, return_counts=True)
    totals = worth[firsts] * copies
    best = np.argsort(-totals, kind="stable")[: max(_CANDIDATES * count, _FEWEST_CANDIDATES)]
    candidates: Indices = firsts[best]
    index, totals, copies = LikenessIndex(traits.take(candidates)), totals[best], copies[best]
    crowding = np.zeros(len(candidates))
    if answered:
        crowding[LikenessIndex(answered).nearest(traits.take(candidates)) >= NEAR_DUPLICATE] = 1
    queries: list[Query] = []
    while len(queries) < count and (left := totals * (1 - crowding)).any():
        chosen = left.argmax()
        (likeness,) = index.likeness(traits.take(candidates[[chosen]]))
        twins = (likeness >= NEAR_DUPLICATE) & (crowding < 1)
        queries.append(Query(int(candidates[chosen]), float(left[chosen]), int(copies[twins].sum()) - 1))
        crowding = np.maximum(crowding, np.where(twins, 1, likeness**_CROWDING))
    return queries
