"""From a Table to a network's inputs. Tokens stay sparse until a batch of rows is asked for."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.core.errors import MalsieveError
from malsieve.learn.encoder import Encoder
from malsieve.learn.matrix import Matrix, items_of, rows_of
from malsieve.learn.method import Contribution
from malsieve.learn.nets.normalise import Normaliser
from malsieve.learn.table import Indices, Table
from malsieve.learn.tensors import pack

MOST_SPARSE = 4096  # each one costs a row of weights, in every step of training
_FILE = "normaliser.safetensors"


@dataclass(frozen=True)
class Inputs:
    """The continuous inputs come first, then the binary columns, then the tokens."""

    encoder: Encoder
    normaliser: Normaliser

    @classmethod
    def fit(cls, table: Table, only: Collection[str] | None, technique: str = "auto") -> Self:
        """Columns that never vary are left out: training would leave their weights at random."""
        encoder = Encoder.fit(table, only)
        matrix = encoder.encode(table)
        varying = np.flatnonzero(np.fmax.reduce(matrix.dense) > np.fmin.reduce(matrix.dense))
        counts = np.bincount(matrix.sparse.columns, minlength=matrix.sparse.width)
        commonest = np.argsort(-counts, kind="stable")[:MOST_SPARSE] + encoder.dense_width
        encoder = encoder.keeping({encoder.names[column] for column in (*varying, *commonest)})
        if not encoder.width:
            raise MalsieveError("Every row of the data has the same features, so there is nothing to learn.")
        return cls(encoder, Normaliser.fit(matrix.dense.take(varying, axis=1), technique))

    @property
    def width(self) -> int:
        return self.encoder.width

    @property
    def continuous(self) -> int:
        return int(np.count_nonzero(~self.normaliser.binary))

    @cached_property
    def _dense_order(self) -> Indices:
        return np.argsort(self.normaliser.binary, kind="stable")

    @cached_property
    def at_rest(self) -> NDArray[np.float32]:
        """The row that says nothing: each number at its median, and no flag or token present."""
        medians = self.normaliser(self.normaliser.medians[None])[0, self._dense_order[: self.continuous]]
        return np.pad(medians, (0, self.width - self.continuous))

    def read(self, table: Table) -> Matrix:
        matrix = self.encoder.encode(table)
        return Matrix(self.normaliser(matrix.dense).take(self._dense_order, axis=1), matrix.sparse)

    def contributions(self, weights: NDArray[np.float64]) -> list[Contribution]:
        """Name a weight for each input."""
        by_column = weights.copy()
        by_column[self._dense_order] = weights[: len(self._dense_order)]
        return self.encoder.contributions(by_column)

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        (folder / _FILE).write_bytes(pack(self.normaliser.to_tensors()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(Encoder.load(folder), Normaliser.from_tensors(load_file(folder / _FILE)))


def dense_rows(matrix: Matrix, rows: Indices) -> NDArray[np.float32]:
    sparse, split = matrix.sparse, matrix.dense.shape[1]
    items, offsets = items_of(sparse.offsets, rows)
    block = np.zeros((len(rows), matrix.width), np.float32)
    block[:, :split] = matrix.dense[rows]
    block[rows_of(offsets), split + sparse.columns[items]] = sparse.values[items]
    return block
