"""From a Table to a Matrix, with the columns fixed at training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.features import vector_name
from malsieve.learn.matrix import Matrix, Sparse, rows_of
from malsieve.learn.method import Contribution
from malsieve.learn.table import Ragged, Table

MOST_TOKENS = 200_000
MOST_WORDS = 2_000  # of a sequence
MOST_PAIRS = 5_000
_FILE = "encoder.json"
_LARGEST = float(np.finfo(np.float32).max)

Gram = tuple[str, ...]
"""One word of a sequence, or two in a row. The words of a text are its characters."""


@dataclass(frozen=True)
class Encoder:
    """The columns, in this order. A token is 1 where present; a gram is the square root of its share."""

    vector_width: int = 0
    vector: tuple[int, ...] | None = None  # the places in use; None for all
    numbers: tuple[str, ...] = ()
    tokens: tuple[str, ...] = ()
    sequence: tuple[Gram, ...] = ()
    text: tuple[Gram, ...] = ()

    @classmethod
    def fit(cls, table: Table, only: Collection[str] | None = None) -> "Encoder":
        """The result does not depend on the order of the table's columns or vocabularies."""
        encoder = cls(
            vector_width=table.columns.vector,
            numbers=tuple(sorted(table.numbers)),
            tokens=_commonest_words(table.tokens, MOST_TOKENS) if table.tokens else (),
            sequence=_commonest_grams(table.sequence) if table.sequence else (),
            text=_commonest_grams(Ragged.of(table.text)) if table.text else (),
        )
        encoder = encoder if only is None else encoder.keeping(set(only))
        if not encoder.names:
            raise MalsieveError("The data has no features to learn from.")
        return encoder

    def keeping(self, names: Collection[str]) -> "Encoder":
        places = tuple(place for place in self._places if vector_name(place) in names)
        return replace(
            self,
            vector=None if len(places) == self.vector_width else places,
            numbers=tuple(name for name in self.numbers if name in names),
            tokens=tuple(name for name in self.tokens if name in names),
            sequence=tuple(gram for gram in self.sequence if _sequence_name(gram) in names),
            text=tuple(gram for gram in self.text if _text_name(gram) in names),
        )

    @property
    def _places(self) -> Sequence[int]:
        return range(self.vector_width) if self.vector is None else self.vector

    @property
    def dense_width(self) -> int:
        return len(self._places) + len(self.numbers)

    @property
    def width(self) -> int:
        return self.dense_width + len(self.tokens) + len(self.sequence) + len(self.text)

    @cached_property
    def names(self) -> list[str]:
        places = (vector_name(place) for place in self._places)
        grams = (*map(_sequence_name, self.sequence), *map(_text_name, self.text))
        return [*places, *self.numbers, *self.tokens, *grams]

    @cached_property
    def _token_numbering(self) -> dict[str, int]:
        return _numbering(self.tokens)

    def encode(self, table: Table) -> Matrix:
        """Numbers that the table lacks are missing, and tokens and grams that it lacks are absent."""
        nothing = Ragged([], np.empty(0, np.int32), np.zeros(table.size + 1, np.int64))
        tokens = table.tokens if table.tokens and self.tokens else nothing
        ids = tokens.renumbered(self._token_numbering)
        sparse = Sparse.counting(table.size, len(self.tokens), rows_of(tokens.offsets), ids)
        sparse.values.fill(1)
        if self.sequence:
            sparse = sparse.beside(_gram_shares(table.sequence or nothing, self.sequence))
        if self.text:
            sparse = sparse.beside(_gram_shares(Ragged.of(table.text) if table.text else nothing, self.text))
        return Matrix(self._dense(table), sparse)

    def _dense(self, table: Table) -> NDArray[np.float32]:
        vector = self._vector(table)
        if not self.numbers:
            return np.ascontiguousarray(vector, np.float32)
        missing = np.full(table.size, np.nan)
        numbers = np.array([table.numbers.get(name, missing) for name in self.numbers], np.float64)
        finite = numbers.T.clip(-_LARGEST, _LARGEST)
        return np.ascontiguousarray(np.hstack([vector, finite], dtype=np.float32))

    def _vector(self, table: Table) -> NDArray[np.float32]:
        if table.vector is None or not self.vector_width:
            return np.full((table.size, len(self._places)), np.nan, np.float32)
        if (found := table.vector.shape[1]) != self.vector_width:
            raise MalsieveError(f"The model reads a vector of {self.vector_width} values, not of {found}.")
        return table.vector if self.vector is None else table.vector.take(self.vector, axis=1)

    def contributions(self, weights: NDArray[np.float64]) -> list[Contribution]:
        """Name a weight for each column: strongest first, without the zeros."""
        order = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
        return [Contribution(self.names[column], float(weights[column])) for column in order.tolist()]

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoder = msgspec.json.decode((folder / _FILE).read_bytes(), type=cls)
        places_fit = all(0 <= place < encoder.vector_width for place in encoder.vector or ())
        grams_fit = all(map(_are_grams, (encoder.sequence, encoder.text)))
        if not (0 <= encoder.vector_width < 1 << 24 and places_fit and grams_fit):
            raise ValueError("its columns are out of range")
        return encoder


def _are_grams(grams: Sequence[Gram]) -> bool:
    """Encoding takes memory by the square of the words."""
    words = {word for gram in grams for word in gram}
    return len(words) <= MOST_WORDS and all(len(gram) in (1, 2) for gram in grams)


def _sequence_name(gram: Gram) -> str:
    return f"sequence[{' '.join(gram)}]"


def _text_name(gram: Gram) -> str:
    return f"text[{''.join(gram)}]"


def _numbering(words: Sequence[str]) -> dict[str, int]:
    return {word: number for number, word in enumerate(words)}


def _commonest_words(ragged: Ragged, most: int) -> tuple[str, ...]:
    counts = np.bincount(ragged.ids, minlength=len(ragged.vocabulary)).tolist()
    ranked = sorted((-count, word) for word, count in zip(ragged.vocabulary, counts, strict=True) if count)
    return tuple(sorted(word for _, word in ranked[:most]))


def _pair_codes(ragged: Ragged, ids: NDArray[np.int32], words: int) -> NDArray[Any]:
    """For each word, `first * words + second` with the one after it; -1 at a row's end or an unknown word."""
    codes = np.full(len(ids), -1, np.int32)
    codes[:-1] = np.where((ids[:-1] >= 0) & (ids[1:] >= 0), ids[:-1] * words + ids[1:], -1)
    codes[ragged.offsets[ragged.offsets > 0] - 1] = -1
    return codes


def _commonest_grams(ragged: Ragged) -> tuple[Gram, ...]:
    words = _commonest_words(ragged, MOST_WORDS)
    codes = _pair_codes(ragged, ragged.renumbered(_numbering(words)), len(words))
    counts = np.bincount(codes[codes >= 0])
    seen = np.flatnonzero(counts)
    chosen = np.sort(seen[np.argsort(-counts[seen], kind="stable")[:MOST_PAIRS]]).tolist()
    pairs = ((words[code // len(words)], words[code % len(words)]) for code in chosen)
    return (*((word,) for word in words), *pairs)


def _gram_shares(ragged: Ragged, grams: Sequence[Gram]) -> Sparse:
    words = _numbering(sorted({word for gram in grams for word in gram}))
    # The last place of each table stays -1, and is where an index of -1 leads.
    singles, pairs = np.full(len(words) + 1, -1, np.int32), np.full(len(words) ** 2 + 1, -1, np.int32)
    for column, gram in enumerate(grams):
        if len(gram) == 1:
            singles[words[gram[0]]] = column
        else:
            pairs[words[gram[0]] * len(words) + words[gram[1]]] = column
    ids, lengths = ragged.renumbered(words), np.diff(ragged.offsets)
    columns = np.concatenate([singles[ids], pairs[_pair_codes(ragged, ids, len(words))]])
    counts = Sparse.counting(len(lengths), len(grams), np.tile(rows_of(ragged.offsets), 2), columns)
    return replace(counts, values=np.sqrt(counts.values / lengths[counts.rows]).astype(np.float32))
