"""Boosted trees as flat arrays, which load at once and score as LightGBM does, without it."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.core.jit import kernel
from malsieve.learn.matrix import Matrix
from malsieve.learn.tensors import pack

LEAF, NUMBER, ZERO_IS_MISSING, CATEGORY = range(4)
"""The kinds of node."""

ZERO = float(np.float32(1e-35))  # LightGBM reads anything smaller as 0
_BLOCK = 256  # rows at a time, so that their leaves stay in the cache

DTYPES = {
    "roots": np.uint32,
    "kind": np.uint8,
    "column": np.uint32,
    "threshold": np.float64,
    "missing_side": np.uint8,
    "children": np.uint32,
    "value": np.float64,
    "category_starts": np.uint32,
    "category_bits": np.uint32,
}


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, leaves included. A node's children come after it."""

    roots: NDArray[np.uint32]  # (rounds, outputs)
    kind: NDArray[np.uint8]
    column: NDArray[np.uint32]
    threshold: NDArray[np.float64]  # greater values go right; for a category split, the number of its set
    missing_side: NDArray[np.uint8]  # 0 left, 1 right
    children: NDArray[np.uint32]  # (nodes, 2)
    value: NDArray[np.float64]  # a leaf's output; for a split, the mean over the training rows beneath it
    category_starts: NDArray[np.uint32]  # where each set of categories, which go left, starts in the bits
    category_bits: NDArray[np.uint32]

    def margins(self, matrix: Matrix) -> NDArray[np.float64]:
        """The sum of the leaves that each row reaches: (rows, outputs)."""

        def block(start: int) -> NDArray[np.float64]:
            return np.asarray(self.value.take(self._leaves(matrix, start, start + _BLOCK)).sum(axis=1))

        starts = range(0, len(matrix.dense), _BLOCK)
        if len(starts) <= 1:
            return block(0)
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            return np.concatenate(list(threads.map(block, starts)))

    def attributions(self, matrix: Matrix) -> NDArray[np.float64]:
        """What each column added to the first row's highest margin.

        Each split on the row's path is credited with the change in the expected value (Saabas 2014).
        """
        leaves = self._leaves(matrix, 0, 1)[0]
        nodes = leaves[:, self.value[leaves].sum(axis=0).argmax()]
        credit = np.zeros(matrix.width)
        while len(nodes := nodes[self._parents[nodes] >= 0]):
            parents = self._parents[nodes]
            np.add.at(credit, self.column[parents], self.value[nodes] - self.value[parents])
            nodes = parents
        return credit

    @cached_property
    def splits(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.kind != LEAF)

    @cached_property
    def _parents(self) -> NDArray[Any]:
        parents = np.full(len(self.kind), -1)
        parents[self.children[self.splits]] = self.splits[:, None]
        return parents

    def _leaves(self, matrix: Matrix, start: int, stop: int) -> NDArray[np.uint32]:
        dense, sparse = matrix.dense[start:stop], matrix.sparse
        leaves = np.tile(self.roots.ravel(), (len(dense), 1))
        _descend(
            leaves,
            np.require(dense, np.float32, ["C", "W"]),  # a read-only array would compile it anew
            (sparse.width, sparse.offsets[start : stop + 1], sparse.columns, sparse.values),
            (self.kind, self.column, self.threshold, self.missing_side, self.children),
            (self.category_starts, self.category_bits),
        )
        return leaves.reshape(len(dense), *self.roots.shape)

    def save(self, path: Path) -> None:
        path.write_bytes(pack({name: getattr(self, name) for name in DTYPES}))

    @classmethod
    def load(cls, path: Path, width: int) -> Self:
        arrays = load_file(path)
        if {name: array.dtype for name, array in arrays.items()} != DTYPES:
            raise ValueError("these are not the arrays of a forest")
        forest = cls(**arrays)
        if not (forest._shapes_agree() and forest._stays_in_bounds(width)):
            raise ValueError("the trees point outside themselves")
        return forest

    def _shapes_agree(self) -> bool:
        by_node = (self.kind, self.column, self.threshold, self.missing_side, self.value)
        return (
            all(array.shape == (self.kind.size,) for array in by_node)
            and self.children.shape == (self.kind.size, 2)
            and (self.roots.ndim, self.category_starts.ndim, self.category_bits.ndim) == (2, 1, 1)
        )

    def _stays_in_bounds(self, width: int) -> bool:
        """The kernel checks no index, so every path must end at a leaf without leaving the arrays."""
        sets = self.threshold[self.kind == CATEGORY]
        return bool(
            max(self.roots.max(), self.children.max()) < len(self.kind)
            and (self.children[self.splits] > self.splits[:, None]).all()
            and self.column.max() < max(width, 1)
            and (width > 0 or not len(self.splits))
            and self.kind.max() <= CATEGORY
            and self.missing_side.max() <= 1
            and ((sets >= 0) & (sets < len(self.category_starts) - 1)).all()
            and self.category_starts.max() <= len(self.category_bits)
            and np.isfinite(self.value).all()
        )


@kernel()
def _descend(reached: Any, dense: Any, sparse: Any, nodes: Any, categories: Any) -> None:
    """Move each row of `reached` from the roots to the leaves.

    All trees go down one level at a time. Their steps do not depend on one another and the usual one has no
    branch to mispredict, so the processor overlaps them.
    """
    sparse_width, offsets, columns, values = sparse
    kinds, column, threshold, missing_side, children = nodes
    starts, bits = categories
    dense_width = dense.shape[1]
    row = np.zeros(dense_width + sparse_width, np.float32)
    pending = np.empty(reached.shape[1], np.uint32)
    for number in range(len(reached)):
        for place in range(dense_width):
            row[place] = 0 if abs(dense[number, place]) <= ZERO else dense[number, place]
        for item in range(offsets[number], offsets[number + 1]):
            row[dense_width + columns[item]] = values[item]
        at = reached[number]
        count = 0
        for tree in range(len(at)):
            pending[count] = tree
            count += kinds[at[tree]] != LEAF
        while count:
            turns, count = count, 0
            for turn in range(turns):
                walker = pending[np.uint32(turn)]
                node = at[walker]
                value = row[column[node]]
                side = np.uint8(value > threshold[node])
                if kinds[node] != NUMBER or np.isnan(value):
                    if kinds[node] == CATEGORY:
                        first, end = starts[int(threshold[node])], starts[int(threshold[node]) + 1]
                        side = np.uint8(1)
                        if -1 < value < 32 * (np.int64(end) - np.int64(first)):
                            side = np.uint8(1 - (bits[first + int(value) // 32] >> int(value) % 32 & 1))
                    elif np.isnan(value) or value == 0:
                        side = missing_side[node]
                node = children[node, side]
                at[walker] = node
                pending[np.uint32(count)] = walker
                count += kinds[node] != LEAF
        for item in range(offsets[number], offsets[number + 1]):
            row[dense_width + columns[item]] = 0
