"""Choosing a few features that complement each other: conditional mutual information (Fleuret 2004).

Each feature becomes one bit, at its most telling cut. The next pick is the feature that still tells most
about the class given whichever earlier pick it overlaps most with, so a near-copy of a pick is worth nothing.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.encoder import Encoder
from malsieve.learn.matrix import Matrix
from malsieve.learn.table import Indices, Table

Counts = NDArray[np.int64]
Bits = NDArray[np.uint64]

_MOST_ROWS = 50_000
_CANDIDATES = 3_000
_CUTS = 15
_TIE_BREAK = 1e-6  # where the picks already say everything, prefer what tells most alone


def select_features(table: Table, classes: Indices, count: int, seed: int = 0) -> list[str]:
    """At most `count` names, best first."""
    rows = np.random.default_rng(seed).permutation(table.size)[:_MOST_ROWS]
    rows = rows[np.argsort(classes[rows], kind="stable")]
    table, classes = table.take(rows), np.unique(classes[rows], return_inverse=True)[1]
    encoder = Encoder.fit(table)
    sizes = np.bincount(classes)
    columns, bits = _candidates(encoder.encode(table), classes, max(_CANDIDATES, 2 * count))
    return [encoder.names[columns[pick]] for pick in _picks(bits, sizes, count)]


def _picks(bits: Bits, sizes: Counts, count: int) -> Iterator[int]:
    """`bits` has a row for each candidate, in which each class fills whole words."""
    starts = np.cumsum(_words(sizes)) - _words(sizes)

    def by_class(words: Bits) -> Counts:
        return np.add.reduceat(np.bitwise_count(words), starts, axis=-1, dtype=np.int64)

    ones = by_class(bits)
    alone = _information(ones, sizes)
    worth = np.where(alone > 0, alone, -np.inf)
    for _ in range(count):
        pick = int(np.argmax(worth + _TIE_BREAK * alone))
        if worth[pick] == -np.inf:
            return
        yield pick
        both = by_class(bits & bits[pick])
        given = _information(both, ones[pick]) + _information(ones - both, sizes - ones[pick])
        differing = (ones + ones[pick] - 2 * both).sum(axis=1)
        worth = np.where(np.isin(differing, (0, sizes.sum())), -np.inf, np.minimum(worth, given))


def _candidates(matrix: Matrix, classes: Indices, most: int) -> tuple[list[int], Bits]:
    """The columns that tell most alone, and their bits."""
    from scipy.sparse import csr_array

    sizes, sparse = np.bincount(classes), matrix.sparse
    by_column = csr_array(
        (sparse.values, sparse.columns, sparse.offsets), (len(classes), sparse.width)
    ).tocsc()
    dense_width = matrix.dense.shape[1]

    def bit_of(column: int) -> NDArray[np.bool_]:
        if column < dense_width:
            return _best_cut(matrix.dense[:, column], classes)
        start, end = by_column.indptr[column - dense_width : column - dense_width + 2]
        values = np.zeros(len(classes), np.float32)
        values[by_column.indices[start:end]] = by_column.data[start:end]
        return values > 0 if (by_column.data[start:end] == 1).all() else _best_cut(values, classes)

    # Tokens can be very many, so they are ranked by presence before any is spelt out.
    present = np.bincount(
        sparse.columns * np.int64(len(sizes)) + classes[sparse.rows], minlength=sparse.width * len(sizes)
    )
    telling = _information(present.reshape(sparse.width, len(sizes)), sizes)
    telling[sparse.columns[sparse.values != 1]] = np.inf  # a share, which presence does not judge
    ranked = np.argsort(-telling, kind="stable")[: most + np.isinf(telling).sum()]
    columns = [*range(dense_width), *(dense_width + np.sort(ranked)).tolist()]

    padding = 64 * _words(sizes) - sizes  # after each class, to fill its last word
    places = np.arange(len(classes)) + (np.cumsum(padding) - padding)[classes]
    padded = np.zeros(64 * _words(sizes).sum(), bool)
    bits = np.empty((len(columns), len(padded) // 64), np.uint64)
    for row, column in enumerate(columns):
        padded[places] = bit_of(column)
        bits[row] = np.packbits(padded).view(np.uint64)
    return columns, bits


def _best_cut(values: NDArray[np.float32], classes: Indices) -> NDArray[np.bool_]:
    """Whether each value is above the quantile that tells most. A missing value is below all."""
    values, sizes = np.nan_to_num(values, nan=-np.inf), np.bincount(classes)
    ordered = np.sort(values)
    cuts = np.unique(ordered[np.arange(_CUTS + 1) * len(values) // (_CUTS + 1)])
    cuts = np.union1d(cuts, ordered[np.searchsorted(ordered, cuts[-1:]) - 1])  # sets a common top value apart
    bins = np.searchsorted(cuts, values)
    counts = np.bincount(bins * len(sizes) + classes, minlength=(len(cuts) + 1) * len(sizes))
    above = sizes - np.cumsum(counts.reshape(-1, len(sizes)), axis=0)
    return np.asarray(bins > _information(above, sizes).argmax())


def _information(ones: Counts, sizes: Counts) -> NDArray[np.float64]:
    """What each feature tells about the class, in nats times rows, from how many of each class have it."""
    gain = _entropy(sizes) - _entropy(ones) - _entropy(sizes - ones)
    return np.where(gain > 1e-6, gain, 0)


def _entropy(counts: Counts) -> NDArray[np.float64]:
    total = counts.sum(axis=-1)
    return np.asarray(
        total * np.log(np.maximum(total, 1)) - (counts * np.log(np.maximum(counts, 1))).sum(axis=-1)
    )


def _words(sizes: Counts) -> Counts:
    return -(-sizes // 64)
