"""Many sequences of numbered symbols, as spans of one array."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Sequences:
    """Sequence `i` is `symbols[spans[i, 0]:spans[i, 1]]`. Spans may overlap, so windows cost no copy."""

    symbols: NDArray[np.int32]
    spans: NDArray[np.int64]

    def __post_init__(self) -> None:
        """The kernels trust the spans."""
        if self.spans.size and not 0 <= self.spans.min() <= self.spans.max() <= len(self.symbols):
            raise ValueError("a sequence runs past its symbols")

    @classmethod
    def of(cls, sequences: Iterable[ArrayLike]) -> Self:
        arrays = [np.asarray(sequence, np.int32) for sequence in sequences]
        ends = np.cumsum([0, *map(len, arrays)], dtype=np.int64)
        return cls(np.concatenate([np.empty(0, np.int32), *arrays]), np.column_stack([ends[:-1], ends[1:]]))

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: int) -> NDArray[np.int32]:
        return self.symbols[self.spans[index, 0] : self.spans[index, 1]]

    def __iter__(self) -> Iterator[NDArray[np.int32]]:
        return (self.symbols[first:end] for first, end in self.spans.tolist())

    @property
    def lengths(self) -> NDArray[np.int64]:
        return self.spans[:, 1] - self.spans[:, 0]

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Sequences":
        return Sequences(self.symbols, self.spans[rows])

    def without_repeats(self) -> "Sequences":
        """Each symbol only where it first occurs in its sequence."""
        return Sequences.of(map(_first_occurrences, self))

    def windows(self, size: int, stride: int) -> tuple["Sequences", NDArray[np.intp]]:
        """Windows that cover every sequence, and whose each is. A short sequence is its own one window."""
        slack = np.maximum(self.lengths - size, 0)
        counts = -(-slack // stride) + 1
        owners = np.repeat(np.arange(len(self)), counts)
        numbers = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        firsts = self.spans[owners, 0] + np.minimum(numbers * stride, slack[owners])
        ends = np.minimum(firsts + size, self.spans[owners, 1])
        return Sequences(self.symbols, np.column_stack([firsts, ends])), owners


def _first_occurrences(symbols: NDArray[np.int32]) -> NDArray[np.int32]:
    """In linear time, which `np.unique` is not."""
    firsts = np.full(symbols.max(initial=0) + 1, len(symbols))
    np.minimum.at(firsts, symbols, np.arange(len(symbols)))
    return np.take(symbols, np.sort(firsts[firsts < len(symbols)]))
