"""Any row as a set of hashed traits, so that one similarity serves tokens, numbers and sequences alike.

A trait is a token, a pair of neighbours in a sequence or a text, or a number's column with its rough size.
Nothing is fitted: a row has the same traits in every table, and a token never seen before still counts.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.features import vector_name
from malsieve.learn.matrix import items_of, rows_of
from malsieve.learn.table import Indices, Ragged, Table

Hashes = NDArray[np.uint32]

_BLOCK = 1024  # rows at a time, as a wide vector has thousands of traits in each
_FINE_BITS = 22  # without these, a float32 keeps its sign, its exponent and which half of the octave it is in


@dataclass(frozen=True)
class Traits:
    """Row `i` is the set `ids[offsets[i]:offsets[i + 1]]`, in ascending order."""

    ids: Hashes
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, table: Table, known: Hashes | None = None) -> Self:
        """With `known`, the result of `feature_hashes`, all other features are left out."""
        return cls.joined(list(cls.blocks_of(table, known)))

    @classmethod
    def blocks_of(cls, table: Table, known: Hashes | None = None) -> Iterator[Self]:
        for block in _blocks(table):
            pairs = [np.empty(0, np.uint64)]
            for cells in _cells(block):
                tagged = cells.rows.astype(np.uint64) << np.uint64(32) | cells.traits
                pairs.append(
                    tagged if known is None else tagged[_among(cells.features, known)[cells.columns]]
                )
            ordered = np.sort(np.concatenate(pairs))
            distinct = np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
            starts = np.arange(block.size + 1, dtype=np.uint64) << np.uint64(32)
            yield cls(distinct.astype(np.uint32), np.searchsorted(distinct, starts).astype(np.int64))

    @classmethod
    def joined(cls, parts: Sequence["Traits"]) -> Self:
        ids = np.concatenate([np.empty(0, np.uint32), *(part.ids for part in parts)])
        return cls(ids, np.concatenate([[0], *(part.sizes for part in parts)]).cumsum())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Hashes]:
        return (self.ids[start:end] for start, end in pairwise(self.offsets.tolist()))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, rows: Indices) -> "Traits":
        items, offsets = items_of(self.offsets, rows)
        return Traits(self.ids[items], offsets)

    def fingerprints(self) -> NDArray[np.uint64]:
        """A number for each row, which identical rows share."""
        wide = self.ids.astype(np.uint64) << np.uint64(32) | mix(self.ids)
        return np.diff(np.concatenate([np.zeros(1, np.uint64), wide.cumsum()])[self.offsets])


def feature_hashes(table: Table) -> Hashes:
    """The columns of a table and the words that its rows use, hashed and sorted."""
    found = (cells.features for block in _blocks(table) for cells in _cells(block))
    return np.unique(np.concatenate([np.empty(0, np.uint32), *found]))


def trait_names(table: Table) -> dict[int, str]:
    """The feature behind each trait, named as in a model's explanation."""
    return {
        trait: cells.names[column]
        for cells in _cells(table)
        for trait, column in zip(cells.traits.tolist(), cells.columns.tolist(), strict=True)
    }


def mix(values: Hashes) -> Hashes:
    """Scramble the bits, one to one."""
    for multiplier in (0x85EBCA6B, 0xC2B2AE35):
        values = (values ^ values >> 16) * np.uint32(multiplier)
    return np.asarray(values ^ values >> 16)


class _Cells(NamedTuple):
    """The filled cells of one kind of feature. `columns` index `names` and `features`."""

    names: Sequence[str]
    features: Hashes
    rows: NDArray[Any]
    columns: NDArray[Any]
    details: Hashes

    @property
    def traits(self) -> Hashes:
        return mix(self.features[self.columns] + mix(self.details))


def _blocks(table: Table) -> Iterator[Table]:
    if table.size <= _BLOCK:
        yield table
        return
    for start in range(0, table.size, _BLOCK):
        yield table.take(np.arange(start, min(start + _BLOCK, table.size)))


def _cells(table: Table) -> Iterator[_Cells]:
    if table.vector is not None:
        yield _sized(*_vector_columns(table.vector.shape[1]), table.vector)
    if table.numbers:
        names = list(table.numbers)
        yield _sized(names, _hashed(names), np.array(list(table.numbers.values())).T)
    if table.tokens:
        yield _words(table.tokens, "{}")
    if table.sequence:
        yield _with_next_word(_words(table.sequence, "sequence[{}]"))
    if table.text:
        yield _with_next_word(_words(Ragged.of(table.text), "text[{}]"))


def _sized(names: Sequence[str], features: Hashes, values: NDArray[Any]) -> _Cells:
    """Zero and missing are no traits, as an absent token is none."""
    rows, columns = np.nonzero(np.abs(values) > 0)
    with np.errstate(over="ignore"):
        bits = values[rows, columns].astype(np.float32).view(np.uint32)
    return _Cells(names, features, rows, columns, bits >> np.uint32(_FINE_BITS))


def _words(ragged: Ragged, spelling: str) -> _Cells:
    used = np.flatnonzero(np.bincount(ragged.ids))
    places = np.empty(len(ragged.vocabulary), np.intp)
    places[used] = np.arange(len(used))
    names = [spelling.format(ragged.vocabulary[word]) for word in used.tolist()]
    details = np.zeros(len(ragged.ids), np.uint32)
    return _Cells(names, _hashed(names), rows_of(ragged.offsets), places[ragged.ids], details)


def _with_next_word(cells: _Cells) -> _Cells:
    cells.details[:-1] = cells.features[cells.columns[1:]] * (cells.rows[1:] == cells.rows[:-1])
    return cells


@cache
def _vector_columns(width: int) -> tuple[list[str], Hashes]:
    names = [vector_name(place) for place in range(width)]
    return names, _hashed(names)


def _hashed(names: Sequence[str]) -> Hashes:
    return np.array([zlib.crc32(name.encode(errors="surrogatepass")) for name in names], np.uint32)


def _among(hashes: Hashes, known: Hashes) -> NDArray[np.bool_]:
    return np.searchsorted(known, hashes, "right") > np.searchsorted(known, hashes)
