"""How alike rows are: the traits that two share, over the traits that either has (Jaccard, Tanimoto)."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.matrix import rows_of

NEAR_DUPLICATE = 0.9
_BLOCK = 256  # rows of likeness at a time, which then stay in the cache


class LikenessIndex:
    """Rows listed by trait, so that a comparison costs only as much as the rows have in common."""

    def __init__(self, traits: Traits) -> None:
        order = np.argsort(traits.ids, kind="stable")
        self._keys = traits.ids[order]
        self._holders = rows_of(traits.offsets)[order].astype(np.uint32)
        self._sizes = traits.sizes.astype(np.float32)

    def likeness(self, queries: Traits, power: int = 1) -> NDArray[np.float32]:
        """A row for each query and a column for each indexed row. Two rows with no traits are alike."""
        result = np.zeros((len(queries), len(self._sizes)), np.float32)
        starts, ends = (np.searchsorted(self._keys, queries.ids, side) for side in ("left", "right"))
        _fill_likeness(queries.offsets, starts, ends, self._holders, self._sizes, power, result)
        return result

    def weighted_sums(self, queries: Traits, weights: NDArray[np.float64], power: int) -> NDArray[np.float64]:
        """`likeness(queries, power) @ weights`, in little memory and the same for a row in any batch."""
        return np.concatenate(
            [np.einsum("qr,r->q", block, weights) for block in self._blocks(queries, power)]
        )

    def nearest(self, queries: Traits) -> NDArray[np.float32]:
        """Each query's likeness to the indexed row most like it."""
        return np.concatenate([block.max(axis=1, initial=0) for block in self._blocks(queries, 1)])

    def _blocks(self, queries: Traits, power: int) -> Iterator[NDArray[np.float32]]:
        for rows in np.array_split(np.arange(len(queries)), len(queries) // _BLOCK + 1):
            yield self.likeness(queries.take(rows), power)


@kernel(error_model="numpy")
def _fill_likeness(
    offsets: NDArray[np.int64],
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
    holders: NDArray[np.uint32],
    sizes: NDArray[np.float32],
    power: int,
    result: NDArray[np.float32],
) -> None:
    one, tiny = np.float32(1), np.float32(1e-12)
    shared = np.empty(len(sizes), np.float32)
    for query in range(len(result)):
        shared[:] = 0
        for trait in range(offsets[query], offsets[query + 1]):
            for holder in holders[starts[trait] : ends[trait]]:
                shared[holder] += one
        size, row = np.float32(offsets[query + 1] - offsets[query]), result[query]
        for other in range(len(row)):
            shared[other] = (shared[other] + tiny) / (size + sizes[other] - shared[other] + tiny)
            row[other] = shared[other]
        for _ in range(power - 1):
            for other in range(len(row)):
                row[other] *= shared[other]
