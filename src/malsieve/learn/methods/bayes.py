"""Naive Bayes with add-one smoothing: tokens and grams are present or absent, numbers fall into bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.learn.encoder import Encoder
from malsieve.learn.matrix import Matrix, Sparse
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import to_scores
from malsieve.learn.table import Table
from malsieve.learn.tensors import pack

BINS = 8
_FILE = "bayes.safetensors"
_SUREST = 20  # log-odds
_BLOCK = 1 << 22  # dense values at a time


@dataclass(frozen=True)
class Bayes(Method):
    """Its log-odds are linear in facts: one for each bin of a number, then one for each sparse column."""

    encoder: Encoder
    edges: NDArray[np.float32]  # (BINS - 1, dense columns)
    weights: NDArray[np.float64]  # (facts, outputs)
    bias: NDArray[np.float64]

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        encoder = Encoder.fit(table, lesson.features)
        matrix = encoder.encode(table)
        edges = (
            np.array([_edges(column) for column in matrix.dense.T], np.float32).reshape(-1, BINS - 1).T.copy()
        )
        classes = max(lesson.outputs, 2)
        mass = np.ones(table.size) if lesson.weights is None else lesson.weights
        sizes = np.bincount(lesson.classes, mass, classes)
        counts = np.zeros((edges.shape[1] * BINS + matrix.sparse.width, classes))
        for start, facts in _blocks_of_facts(matrix, edges):
            lesson.progress("Counting", start, table.size)
            rows = start + facts.sparse.rows
            cells = facts.sparse.columns.astype(np.intp) * classes + lesson.classes[rows]
            counts += np.bincount(cells, mass[rows], counts.size).reshape(counts.shape)

        binned = counts[: edges.shape[1] * BINS].reshape(-1, BINS, classes) + 1
        in_bin = np.log(binned / binned.sum(axis=1, keepdims=True)).reshape(-1, classes)
        present = (counts[len(in_bin) :] + 1) / (sizes + 2)
        weights = np.vstack([in_bin, np.log(present) - np.log1p(-present)])
        bias = np.log(sizes + 1) + np.log1p(-present).sum(axis=0)
        if lesson.target == "label":
            weights, bias = np.diff(weights), np.diff(bias)
        else:
            weights, bias = weights - weights.mean(axis=1, keepdims=True), bias - bias.mean()
        # Correlated facts count many times over, so that raw scores round to 0 or 1 and no threshold fits.
        softening = max(1, np.abs(cls(encoder, edges, weights, bias)._margins(matrix)).max() / _SUREST)
        return cls(encoder, edges, weights / softening, bias / softening)

    def score(self, table: Table) -> NDArray[np.float64]:
        return to_scores(self._margins(self.encoder.encode(table)))

    def _margins(self, matrix: Matrix) -> NDArray[np.float64]:
        blocks = [facts.times(self.weights) for _, facts in _blocks_of_facts(matrix, self.edges)]
        return np.asarray(np.concatenate(blocks) + self.bias)

    def explain(self, table: Table) -> list[Contribution]:
        matrix = self.encoder.encode(table.take(np.array([0])))
        ((_, facts),) = _blocks_of_facts(matrix, self.edges)
        credit = facts.toarray()[0] * self.weights[:, self._margins(matrix).argmax()]
        binned = self.encoder.dense_width * BINS
        by_number = credit[:binned].reshape(-1, BINS).sum(axis=1)
        return self.encoder.contributions(np.concatenate([by_number, credit[binned:]]))

    def encoding(self) -> Encoder:
        return self.encoder

    def save(self, folder: Path) -> None:
        self.encoder.save(folder)
        (folder / _FILE).write_bytes(pack({"edges": self.edges, "weights": self.weights, "bias": self.bias}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        method = cls(Encoder.load(folder), **load_file(folder / _FILE))
        method.score(Table(1))  # arrays of the wrong shape fail here, and not in a scan
        return method


def _edges(column: NDArray[np.float32]) -> NDArray[np.float32]:
    known = column[~np.isnan(column)]
    if not len(known):
        return np.zeros(BINS - 1, np.float32)
    edges = np.quantile(known, np.arange(1, BINS) / BINS, method="lower")
    # Values above an edge go to the next bin, so an edge at the top would part nothing.
    below_top = known[known < known.max()]
    return np.asarray(np.minimum(edges, below_top.max()) if len(below_top) else edges)


def _blocks_of_facts(matrix: Matrix, edges: NDArray[np.float32]) -> Iterator[tuple[int, Matrix]]:
    """The first row of each block, and the facts that hold in its rows. A missing number states none."""
    width, sparse = edges.shape[1], matrix.sparse
    step = max(1, _BLOCK // max(width, 64))
    for start in range(0, max(len(matrix.dense), 1), step):
        dense, offsets = matrix.dense[start : start + step], sparse.offsets[start : start + step + 1]
        known = ~np.isnan(dense)
        bins = (sum(dense > edge for edge in edges) + np.arange(width) * BINS)[known].astype(np.int32)
        ends = np.concatenate([[0], known.sum(axis=1).cumsum()])
        binned = Sparse(width * BINS, ends, bins, np.ones(len(bins), np.float32))
        columns = sparse.columns[offsets[0] : offsets[-1]]
        present = Sparse(sparse.width, offsets - offsets[0], columns, np.ones(len(columns), np.float32))
        yield start, Matrix(dense[:, :0], binned.beside(present))


METHOD = Bayes
