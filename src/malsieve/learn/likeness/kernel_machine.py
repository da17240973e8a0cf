"""A support vector machine over the likeness of rows, which takes labels a few at a time.

It learns what to add to a prior margin: each kept row pulls the rows like it towards its own label, and
rows unlike any keep their prior. No row pulls harder than `MOST_PULL`, which bounds what a wrong label costs.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.learn.likeness.index import LikenessIndex
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.table import Floats, Indices

CAPACITY = 8000  # rows kept; their likeness to each other takes 256 MB
MOST_PULL = 1.25
WANTED_MARGINS = (0.75, 1.25)  # clean, malicious: new malware strays towards clean more than the reverse
_STEP = 1000  # rows taken in before solving again
WIDE, NARROW = 0.06, 0.0001  # what the kernel gives a typical pair of unrelated rows
_ROUNDS = 20
_SAMPLE = 200  # rows that show how alike a typical pair is


class KernelMachine:
    def __init__(self, seed: int = 0, power: int = 0) -> None:
        self.power = power  # the kernel is likeness to this power; if none is given, the first rows settle it
        self._random = np.random.default_rng(seed)
        self._rows = Traits.joined([])
        self._gram = np.zeros((CAPACITY, CAPACITY), np.float32)
        self._signs, self._pulls, self._shortfalls, self._ages = np.zeros((4, 0))

    def learn(self, traits: Traits, labels: NDArray[np.integer], priors: Floats) -> None:
        for start in range(0, len(traits), _STEP):
            rows = np.arange(start, min(start + _STEP, len(traits)))
            self._admit(traits.take(rows), labels[rows], priors[rows])
            self._solve()

    def support(self) -> tuple[Traits, Floats]:
        """The rows that pull, and the signed strength of each."""
        rows = np.flatnonzero(self._pulls)
        return self._rows.take(rows), (self._signs * self._pulls)[rows]

    def corrections(self, traits: Traits) -> Floats:
        rows, weights = self.support()
        return LikenessIndex(rows).weighted_sums(traits, weights, self.power)

    def _admit(self, traits: Traits, labels: NDArray[np.integer], priors: Floats) -> None:
        self.power = self.power or _wide_power(traits)
        before = len(self._rows)
        places = self._make_room(len(traits))
        size = len(self._pulls)
        sources = np.arange(size)
        sources[places] = before + np.arange(len(traits))
        self._rows = Traits.joined([self._rows, traits]).take(sources)

        likeness = LikenessIndex(self._rows).likeness(traits, self.power)
        self._gram[places, :size] = likeness
        self._gram[:size, places] = likeness.T
        self._signs[places] = 2 * labels - 1
        margins = priors + np.einsum("qr,r->q", likeness, self._signs * self._pulls)
        self._shortfalls[places] = self._signs[places] * np.take(WANTED_MARGINS, labels) - margins

    def _make_room(self, count: int) -> Indices:
        """Places for new rows. Once all are taken, idle rows go, the safest first, and then the oldest.

        Not the weakest: wrong labels pull hardest, and in time they would be all that is left.
        """
        size = len(self._pulls)
        fresh = min(count, CAPACITY - size)
        is_pulling = self._pulls > 0
        need = np.where(is_pulling, -self._ages, self._signs * self._shortfalls)
        dropped = np.lexsort((need, is_pulling))[: count - fresh]
        for row in dropped[is_pulling[dropped]]:
            self._shortfalls += self._signs[row] * self._pulls[row] * self._gram[row, :size]
        self._ages += 1
        self._pulls[dropped] = self._ages[dropped] = 0
        self._signs, self._pulls, self._shortfalls, self._ages = np.pad(
            [self._signs, self._pulls, self._shortfalls, self._ages], ((0, 0), (0, fresh))
        )
        return np.concatenate([np.sort(dropped), size + np.arange(fresh)])

    def _solve(self) -> None:
        for _ in range(_ROUNDS):
            order = self._random.permutation(len(self._pulls))
            if _descend(self._gram, self._signs, self._pulls, self._shortfalls, order, MOST_PULL) < 0.03:
                return


def narrow_power(groups: Sequence[Traits]) -> int:
    """A power that keeps the two least alike of these groups from pulling each other.

    Pairs within a group serve only if it is alone, since a group of labelled rows is often one family.
    """
    samples = [_sample(group) for group in groups if len(group)]
    across = [np.median(LikenessIndex(one).likeness(other)) for one, other in combinations(samples, 2)]
    return _power(float(min(across)) if across else _typical_likeness(Traits.joined(samples)), NARROW)


def _wide_power(traits: Traits) -> int:
    return _power(_typical_likeness(_sample(traits)), WIDE)


def _sample(traits: Traits) -> Traits:
    return traits.take(np.arange(min(len(traits), _SAMPLE)))


def _typical_likeness(traits: Traits) -> float:
    pairs = LikenessIndex(traits).likeness(traits)[np.triu_indices(len(traits), 1)]
    return float(np.median(pairs)) if len(pairs) else 1


def _power(typical: float, reach: float) -> int:
    """The more that all rows have in common, the higher the power that tells kin from strangers."""
    return max(2, round(math.log(reach) / math.log(np.clip(typical, WIDE, 0.8))))


@kernel()
def _descend(
    gram: NDArray[np.float32], signs: Floats, pulls: Floats, shortfalls: Floats, order: Indices, most: float
) -> float:
    """One round of coordinate descent on the dual of the hinge loss. Returns the longest step."""
    longest = 0.0
    for row in order:
        pull = min(max(pulls[row] + signs[row] * shortfalls[row], 0.0), most)
        step = pull - pulls[row]
        if abs(step) > 0.003:
            pulls[row] = pull
            change, likeness = signs[row] * step, gram[row]
            for other in range(len(shortfalls)):
                shortfalls[other] -= change * likeness[other]
            longest = max(longest, abs(step))
    return longest
