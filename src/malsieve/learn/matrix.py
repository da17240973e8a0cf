"""Rows of numbers: some dense columns, followed by many sparse ones."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sparse:
    """Row `i` holds `values[offsets[i]:offsets[i + 1]]`, in ascending `columns`, and is 0 elsewhere."""

    width: int
    offsets: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]

    @classmethod
    def counting(cls, size: int, width: int, rows: NDArray[Any], columns: NDArray[Any]) -> Self:
        """How often each pair of row and column occurs. Negative columns are left out."""
        kind: Any = np.int32 if (size + 1) * width < 2**31 else np.int64
        cells = (rows.astype(kind, copy=False) * kind(width) + columns.astype(kind, copy=False))[columns >= 0]
        cells.sort()
        repeats = np.flatnonzero(cells[1:] == cells[:-1])
        counts = np.ones(len(cells) - len(repeats), np.float32)
        if len(repeats):
            cells = np.delete(cells, repeats)
            np.add.at(counts, repeats - np.arange(len(repeats)), np.float32(1))
        offsets = np.searchsorted(cells, np.arange(size + 1, dtype=kind) * kind(width)).astype(np.int64)
        return cls(width, offsets, (cells % max(width, 1)).astype(np.int32, copy=False), counts)

    @property
    def rows(self) -> NDArray[np.int32]:
        """The row of each value."""
        return rows_of(self.offsets)

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, which only identical rows share."""
        marks = np.random.default_rng(0).integers(1 << 64, size=self.width, dtype=np.uint64)[self.columns]
        marks *= self.values.view(np.uint32) | np.uint32(1)
        return np.diff(np.concatenate([np.zeros(1, np.uint64), marks.cumsum()])[self.offsets])

    def beside(self, other: "Sparse") -> "Sparse":
        if not self.width or not other.width:
            return self if self.width else other
        places = np.repeat(self.offsets[1:], np.diff(other.offsets))
        return Sparse(
            self.width + other.width,
            self.offsets + other.offsets,
            np.insert(self.columns, places, other.columns + self.width),
            np.insert(self.values, places, other.values),
        )


@dataclass(frozen=True)
class Matrix:
    dense: NDArray[np.float32]  # NaN where missing
    sparse: Sparse

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + self.sparse.width)

    def toarray(self) -> NDArray[np.float32]:
        rest = np.zeros((len(self.dense), self.sparse.width), np.float32)
        rest[self.sparse.rows, self.sparse.columns] = self.sparse.values
        return np.hstack([self.dense, rest])

    def for_fitting(self) -> Any:
        """An array, or a SciPy CSR matrix where there are sparse columns."""
        if not self.sparse.width:
            return self.dense
        from scipy.sparse import csr_matrix, hstack

        parts = (self.sparse.values, self.sparse.columns, self.sparse.offsets)
        rest = csr_matrix(parts, shape=(len(self.dense), self.sparse.width))
        return hstack([csr_matrix(self.dense), rest], format="csr") if self.dense.size else rest

    def times(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """The product with a (width, outputs) matrix."""
        split, sparse = self.dense.shape[1], self.sparse
        product = np.einsum("rc,co->ro", self.dense, weights[:split])
        rows = sparse.rows
        for output, column in enumerate(weights[split:].T):
            product[:, output] += np.bincount(rows, column[sparse.columns] * sparse.values, len(product))
        return np.asarray(product)


def rows_of(offsets: NDArray[np.int64]) -> NDArray[np.int32]:
    """The row of each item of a ragged array."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def items_of(
    offsets: NDArray[np.int64], rows: NDArray[np.intp]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Where the items of some rows lie in a ragged array, and the offsets of those rows laid end to end."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = np.concatenate([[0], lengths.cumsum()])
    return np.repeat(offsets[rows] - taken[:-1], lengths) + np.arange(taken[-1]), taken
