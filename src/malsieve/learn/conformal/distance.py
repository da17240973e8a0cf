"""How far a row is from the training rows of a class.

A score cannot tell this: a file unlike anything in training may lie far from the boundary, and look certain.
Training rows are kept as MinHash sketches (Broder 1997), which are small and cannot be turned back into rows.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.learn.likeness.traits import Hashes, Traits, feature_hashes, mix
from malsieve.learn.table import Indices, Table

Sketches = NDArray[np.uint8]

SKETCH_BYTES = 64
_MULTIPLIERS = mix(np.arange(1, SKETCH_BYTES + 1, dtype=np.uint32)) | np.uint32(1)


@dataclass(frozen=True)
class Landmarks:
    known: Hashes  # the features that the landmarks have; a model is blind to the others, and so is this
    sketches: Sketches  # (SKETCH_BYTES, landmarks), one class after another
    ends: Indices  # where each class ends

    @classmethod
    def of(cls, table: Table, classes: Indices, count: int) -> Self:
        """From rows of `count` classes."""
        empty = cls(feature_hashes(table), np.empty((SKETCH_BYTES, 0), np.uint8), np.zeros(count, np.intp))
        return empty.adding(table, classes)

    def __post_init__(self) -> None:
        is_ordered = len(self.ends) > 1 and (np.diff(self.ends, prepend=0) >= 0).all()
        if not is_ordered or self.sketches.shape != (SKETCH_BYTES, self.ends[-1]):
            raise ValueError("its landmarks do not fit their classes")

    def adding(self, table: Table, classes: Indices) -> Self:
        held = np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))
        rows = np.vstack([self.sketches.T, self._sketch(table)])
        distinct = np.unique(np.column_stack([np.concatenate([held, classes]), rows]), axis=0)
        ends = np.bincount(distinct[:, 0], minlength=len(self.ends)).cumsum()
        return replace(self, sketches=np.ascontiguousarray(distinct[:, 1:].T, np.uint8), ends=ends)

    def distances(self, table: Table) -> NDArray[np.float64]:
        """From each row to its nearest landmark of each class: 0 if identical, 1 with nothing in common."""
        agreeing = np.zeros((table.size, len(self.ends)), np.uint8)
        _fill_best_agreement(self._sketch(table), self.sketches, self.ends, agreeing)
        return np.asarray(1 - agreeing / SKETCH_BYTES)

    def _sketch(self, table: Table) -> Sketches:
        blocks = Traits.blocks_of(table, self.known)
        return np.concatenate([_min_hashes(traits.ids, traits.offsets, _MULTIPLIERS) for traits in blocks])


@kernel()
def _min_hashes(ids: Hashes, offsets: NDArray[np.int64], multipliers: Hashes) -> Sketches:
    sketches = np.empty((len(offsets) - 1, len(multipliers)), np.uint8)
    least = np.empty(len(multipliers), np.uint32)
    for row in range(len(sketches)):
        least[:] = 0xFFFFFFFF
        for trait in ids[offsets[row] : offsets[row + 1]]:
            for place in range(len(least)):
                least[place] = min(least[place], np.uint32(trait * multipliers[place]))
        for place in range(len(least)):
            sketches[row, place] = least[place] & 0xFF
    return sketches


@kernel()
def _fill_best_agreement(rows: Sketches, landmarks: Sketches, ends: Indices, best: Sketches) -> None:
    agreeing = np.empty(landmarks.shape[1], np.uint8)
    for row in range(len(rows)):
        agreeing[:] = 0
        for place in range(len(landmarks)):
            byte, theirs = rows[row, place], landmarks[place]
            for other in range(len(agreeing)):
                agreeing[other] += theirs[other] == byte
        start = 0
        for number, end in enumerate(ends):
            most, members = np.uint8(0), agreeing[start:end]
            for other in range(len(members)):
                most = max(most, members[other])
            best[row, number], start = most, end
