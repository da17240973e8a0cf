"""The features of many files, by column."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.features import Features
from malsieve.learn.manifest import Columns
from malsieve.learn.matrix import items_of

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Ragged:
    """A list of words for each row. Row `i` is `ids[offsets[i]:offsets[i + 1]]`, which index `vocabulary`."""

    vocabulary: Sequence[str]
    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> Self:
        numbering: dict[str, int] = {}
        ids: list[int] = []
        offsets = [0]
        for row in rows:
            ids.extend([numbering.setdefault(word, len(numbering)) for word in row])
            offsets.append(len(ids))
        return cls(list(numbering), np.array(ids, np.int32), np.array(offsets, np.int64))

    def row(self, index: int) -> list[str]:
        return [self.vocabulary[i] for i in self.ids[self.offsets[index] : self.offsets[index + 1]].tolist()]

    def take(self, rows: Indices) -> "Ragged":
        items, offsets = items_of(self.offsets, rows)
        return Ragged(self.vocabulary, self.ids[items], offsets)

    def renumbered(self, numbering: Mapping[str, int], other: int = -1) -> NDArray[np.int32]:
        """`ids` in a model's own numbering, with `other` for the words that it lacks."""
        return np.array([numbering.get(word, other) for word in self.vocabulary], np.int32)[self.ids]


@dataclass(frozen=True)
class Table:
    """`Features` for `size` rows. A missing number is NaN. The vocabularies may hold words of no row."""

    size: int
    vector: NDArray[np.float32] | None = None
    numbers: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    tokens: Ragged | None = None
    sequence: Ragged | None = None
    text: Sequence[str] | None = None

    @classmethod
    def of(cls, rows: Sequence[Features]) -> Self:
        vectors = [row.vector for row in rows if row.vector is not None]
        numbers = [row.numbers or {} for row in rows]
        names = dict.fromkeys(name for row in numbers for name in row)
        tokens, sequences, texts = (
            [getattr(row, kind) for row in rows] for kind in ("tokens", "sequence", "text")
        )
        return cls(
            len(rows),
            np.stack(vectors) if vectors else None,
            {name: np.array([row.get(name, np.nan) for row in numbers], np.float64) for name in names},
            None if None in tokens else Ragged.of(tokens),
            None if None in sequences else Ragged.of(sequences),
            None if None in texts else texts,
        )

    @property
    def columns(self) -> Columns:
        return Columns(
            0 if self.vector is None else self.vector.shape[1],
            tuple(self.numbers),
            self.tokens is not None,
            self.sequence is not None,
            self.text is not None,
        )

    def take(self, rows: Indices) -> "Table":
        return Table(
            len(rows),
            None if self.vector is None else self.vector[rows],
            {name: column[rows] for name, column in self.numbers.items()},
            self.tokens and self.tokens.take(rows),
            self.sequence and self.sequence.take(rows),
            self.text and [self.text[row] for row in rows.tolist()],
        )


def joined(tables: Sequence[Table]) -> Table:
    """The tables are parts of one table, taken from it: they share its columns and its vocabularies."""
    first = tables[0]
    return Table(
        sum(table.size for table in tables),
        None if first.vector is None else np.concatenate([table.vector for table in tables]),
        {name: np.concatenate([table.numbers[name] for table in tables]) for name in first.numbers},
        _joined_words([table.tokens for table in tables if table.tokens]),
        _joined_words([table.sequence for table in tables if table.sequence]),
        None if first.text is None else list(chain.from_iterable(table.text or () for table in tables)),
    )


def _joined_words(parts: Sequence[Ragged]) -> Ragged | None:
    if not parts:
        return None
    offsets = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]).cumsum()
    return Ragged(parts[0].vocabulary, np.concatenate([part.ids for part in parts]), offsets)
