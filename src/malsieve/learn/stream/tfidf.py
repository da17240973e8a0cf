"""The feature extractor of Fast & Furious: TF-IDF for each kind of token, then every column from 0 to 1."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.encoder import Encoder
from malsieve.learn.table import Table

TOKENS_OF_A_KIND = 100


@dataclass(frozen=True)
class Extractor:
    encoder: Encoder
    kinds: NDArray[np.intp]  # of each sparse column
    idf: NDArray[np.float64]
    low: NDArray[np.float32] | float = 0
    spread: NDArray[np.float32] | float = 1

    @classmethod
    def fit(cls, table: Table) -> Self:
        encoder = Encoder.fit(table)
        dense = encoder.names[: encoder.dense_width]
        sparse = np.array(encoder.names[encoder.dense_width :], object)
        counts = np.bincount(encoder.encode(table).sparse.columns, minlength=len(sparse))
        _, kinds = np.unique([_kind_of(name) for name in sparse], return_inverse=True)
        kept = np.zeros(len(sparse), bool)
        for kind in np.unique(kinds):
            members = np.flatnonzero(kinds == kind)
            kept[members[np.argsort(-counts[members], kind="stable")[:TOKENS_OF_A_KIND]]] = True
        idf = np.log((1 + table.size) / (1 + counts[kept])) + 1
        encoder = encoder.keeping({*dense, *sparse[kept]})
        unscaled = cls(encoder, kinds[kept], idf)._weighted(table)
        low, spread = unscaled.min(axis=0), np.ptp(unscaled, axis=0)
        return cls(encoder, kinds[kept], idf, low, np.where(spread > 0, spread, 1))

    def extract(self, table: Table) -> NDArray[np.float32]:
        return np.asarray(((self._weighted(table) - self.low) / self.spread).clip(0, 1), np.float32)

    def _weighted(self, table: Table) -> NDArray[Any]:
        matrix = self.encoder.encode(table)
        sparse = matrix.sparse
        values = sparse.values * self.idf[sparse.columns]
        groups = sparse.rows.astype(np.intp) * (self.kinds.max(initial=0) + 1) + self.kinds[sparse.columns]
        sparse.values[:] = values / np.sqrt(np.bincount(groups, values**2))[groups]
        return np.nan_to_num(matrix.toarray(), posinf=0, neginf=0)


def _kind_of(name: str) -> str:
    """Tokens without a kind are one kind."""
    kind, colon, _ = name.partition(":")
    return kind if colon else ""
