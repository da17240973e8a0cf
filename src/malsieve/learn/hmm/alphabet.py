"""Words to the symbols that an HMM emits: overlapping n-grams, backing off to shorter ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.table import Ragged

MOST_WORDS = 511
LONGEST_GRAM = 8
OTHER = 0

Gram = tuple[str, ...]


@dataclass(frozen=True)
class Alphabet:
    """The symbol at each place is the longest known n-gram that starts there.

    `grams` starts with OTHER, the empty one, and holds each n-gram's words and its prefixes too.
    """

    order: int
    grams: Sequence[Gram]

    def __post_init__(self) -> None:
        if not 1 <= self.order <= LONGEST_GRAM:
            raise ValueError(f"n-grams have 1 to {LONGEST_GRAM} words, not {self.order}")

    @classmethod
    def fit(cls, rows: Ragged, order: int, size: int) -> Self:
        """The commonest words, and up to `size` of the commonest longer n-grams, as many of each length."""
        counts = dict(zip(rows.vocabulary, np.bincount(rows.ids).tolist(), strict=False))
        words = sorted(filter(counts.get, counts), key=lambda word: (-counts[word], word))[:MOST_WORDS]
        grams: list[Gram] = [(), *((word,) for word in words)]
        for length in range(1, order):
            grams += cls(length, grams)._commonest_extensions(rows, size // (order - 1))
        return cls(order, grams)

    def __len__(self) -> int:
        return len(self.grams)

    def extended(self, other: "Alphabet") -> "Alphabet":
        """With the other's n-grams too, as far as this one's order goes."""
        grams = [*self.grams, *(gram[: self.order] for gram in other.grams)]
        return Alphabet(self.order, list(dict.fromkeys(grams)))

    @cached_property
    def numbers(self) -> dict[Gram, int]:
        return {gram: number for number, gram in enumerate(self.grams)}

    def encode(self, rows: Ragged) -> Sequences:
        """A row of T words gives T - order + 1 symbols."""
        words = self._words(rows)
        symbols = self._children[OTHER, words]
        longest = symbols.copy()
        for ahead in range(1, self.order):
            longest = longest[:-1]
            longest = np.where(longest != OTHER, self._children[longest, words[ahead:]], OTHER)
            np.copyto(symbols[:-ahead], longest, where=longest != OTHER)
        firsts = rows.offsets[:-1]
        return Sequences(
            symbols, np.column_stack([firsts, np.maximum(rows.offsets[1:] - self.order + 1, firsts)])
        )

    @cached_property
    def _word_numbers(self) -> dict[str, int]:
        words = [gram[0] for gram in self.grams if len(gram) == 1]
        return {word: number for number, word in enumerate(words, 1)}

    @cached_property
    def _children(self) -> NDArray[np.int32]:
        """By symbol and next word: the symbol that is one word longer, or OTHER."""
        children = np.zeros((len(self), len(self._word_numbers) + 1), np.int32)
        for number, gram in enumerate(self.grams[1:], 1):
            children[self.numbers[gram[:-1]], self._word_numbers[gram[-1]]] = number
        return children

    def _words(self, rows: Ragged) -> NDArray[np.int32]:
        return rows.renumbered(self._word_numbers, other=0)

    def _commonest_extensions(self, rows: Ragged, most: int) -> list[Gram]:
        symbols, following = self.encode(rows).symbols[: -self.order], self._words(rows)[self.order :]
        full = np.array([len(gram) == self.order for gram in self.grams])[symbols] & (following != 0)
        words = ["", *self._word_numbers]
        pairs, counts = np.unique(symbols[full] * np.int64(len(words)) + following[full], return_counts=True)
        best = np.argsort(-counts, kind="stable")[:most]
        chosen = pairs[best][counts[best] > 1].tolist()
        return [(*self.grams[pair // len(words)], words[pair % len(words)]) for pair in chosen]
