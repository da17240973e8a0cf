"""Lines and names, rated by a model of the method `bigram`."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.methods.bigram import Bigram
from malsieve.learn.text.characters import Characters
from malsieve.learn.text.rules import broken_rules
from malsieve.store.models import Located


class Rated(msgspec.Struct, gc=False):
    """All that is known of one text. A figure that it is too short for is NaN."""

    text: str
    gibberish: bool
    score: float
    authenticity: float
    worst_window: float
    malice: float
    unfamiliar: bool
    broken_rules: int


class Rater:
    def __init__(self, located: Located) -> None:
        self.model = located.load()
        if not isinstance(self.model.method, Bigram):
            raise MalsieveError(f"{located.name} cannot rate text: train a model with `--method bigram`.")
        self.bigram = self.model.method

    def scores(self, texts: Characters) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Which texts are gibberish, and their scores."""
        scores = self.bigram.rate(texts).scores
        return self.model.flags(scores[:, None]), scores

    def worst_first(self, texts: Sequence[str]) -> list[tuple[float, str]]:
        """Those that are gibberish, with their scores."""
        flags, scores = self.scores(Characters.of(texts))
        return sorted(
            ((float(scores[row]), texts[row]) for row in np.flatnonzero(flags).tolist()), reverse=True
        )

    def in_full(self, texts: Sequence[str]) -> Iterator[Rated]:
        characters = Characters.of(texts)
        flags, scores = self.scores(characters)
        pairs = self.bigram.pair_scores(characters)
        unfamiliar = pairs.authenticity < self.bigram.unfamiliar_below
        columns = (flags, *np.round([scores, *pairs], 4), unfamiliar, broken_rules(characters))
        return map(Rated, texts, *(column.tolist() for column in columns))
