"""Tells gibberish from names and words, by the characters that follow one another. See docs/gibberish.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.core.errors import MalsieveError
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Floats, Table
from malsieve.learn.tensors import pack
from malsieve.learn.text import spelling
from malsieve.learn.text.characters import CODES, SYMBOLS, Characters, as_read
from malsieve.learn.text.pairs import PairScores, count_pairs, fewest_errors, score_pairs
from malsieve.learn.text.spelling import ORDER, SOURCES, Stretches

_FILE = "bigram.safetensors"
_LAYOUT = {
    "clean_pairs": ((CODES, CODES), "float64"),
    "gibberish_pairs": ((CODES, CODES), "float64"),
    "unfamiliar_below": ((), "float64"),
    "surprises": ((SYMBOLS,) * ORDER, "uint8"),
    "sources": ((SYMBOLS, SYMBOLS, len(SOURCES)), "float64"),
}
_EVEN_AT, _NATS_PER_LOGIT = 5.0, 2.0  # about one clean name in a hundred scores over 0.5

# Names strung together from real words are well spelt, and only their length hints at them.
_MOST_FOR_LENGTH, _USUAL_LENGTH, _LENGTH_SPREAD = 4.0, 13, 6


class Ratings(NamedTuple):
    scores: Floats  # NaN for a text of under two characters
    stretches: Stretches

    def stretch(self, row: int, text: str) -> tuple[str, str]:
        """The least natural part of one text, and what it looks like."""
        _, source, start, stop, _ = (column[row] for column in self.stretches)
        return as_read(text)[start:stop], SOURCES[source]


@dataclass(frozen=True)
class Bigram(Method):
    clean_pairs: Floats  # counts, so they sum to the size of the clean corpus
    gibberish_pairs: Floats
    unfamiliar_below: Floats  # the learned threshold on authenticity
    surprises: NDArray[np.uint8]
    sources: Floats

    targets: ClassVar = frozenset({"label"})

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        if table.text is None:
            raise MalsieveError("The method bigram needs a table with a 'text' column.")
        texts = Characters.of(table.text)
        weights = np.ones(table.size) if lesson.weights is None else lesson.weights
        clean, gibberish = (weights * (lesson.classes == label) for label in (0, 1))
        pairs = count_pairs(texts, clean), count_pairs(texts, gibberish)
        return cls(
            *pairs,
            np.array(fewest_errors(score_pairs(texts, *pairs).authenticity, lesson.classes == 1)),
            spelling.clean_surprises(spelling.count_grams(texts, clean)),
            spelling.source_logs(spelling.count_grams(texts, gibberish)),
        )

    def rate(self, texts: Characters) -> Ratings:
        stretches = spelling.find_stretches(texts, self.surprises, self.sources)
        by_length = _MOST_FOR_LENGTH * np.tanh((stretches.longest_word - _USUAL_LENGTH) / _LENGTH_SPREAD)
        scores = sigmoid((np.logaddexp(stretches.log_odds, by_length) - _EVEN_AT) / _NATS_PER_LOGIT)
        scores[np.diff(texts.offsets) < 2] = np.nan
        return Ratings(scores, stretches)

    def pair_scores(self, texts: Characters) -> PairScores:
        return score_pairs(texts, self.clean_pairs, self.gibberish_pairs)

    def score(self, table: Table) -> NDArray[np.float64]:
        return self.rate(Characters.of(_texts(table))).scores[:, None]

    def explain(self, table: Table) -> list[Contribution]:
        text = _texts(table)[0]
        ratings = self.rate(Characters.of([text]))
        part, _ = ratings.stretch(0, text)
        return [Contribution(f"text[{part}]", float(ratings.stretches.log_odds[0]))] if part else []

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(pack({name: getattr(self, name) for name in _LAYOUT}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / _FILE)
        if {name: (array.shape, array.dtype.name) for name, array in arrays.items()} != _LAYOUT:
            raise ValueError("its tables have the wrong shape")  # the kernels do not check bounds
        return cls(**arrays)


def _texts(table: Table) -> Sequence[str]:
    return [""] * table.size if table.text is None else table.text


METHOD = Bigram
