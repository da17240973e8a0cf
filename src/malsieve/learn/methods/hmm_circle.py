"""The detection circle, after Payandeh (2014).

A file is a point: how usual its first opcodes are for their places, and its LLPO under the family's HMM.
It is accepted if it lies in the circle that holds the family, and also shares runs of code with an exemplar.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.alphabet import Alphabet
from malsieve.learn.hmm.bank import normalised
from malsieve.learn.hmm.method import HmmMethod
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.hmm.similarity import Stretches, similarity, stretches
from malsieve.learn.hmm.training import Trainer
from malsieve.learn.method import Lesson
from malsieve.learn.table import Floats, Indices, Ragged, Table

OPENING = 256
EXEMPLARS = 10
OUTSIDE_SHARE = 0.05
BLEND = 0.1
LEAST_SPREAD = 0.05  # nats, for members that are all but identical


@dataclass(frozen=True)
class Circle(HmmMethod):
    opening: NDArray[np.float32]  # (places, symbols): log-probabilities of single opcodes
    exemplars: Stretches  # end to end
    exemplar_ends: Indices
    centre: Floats
    radii: Floats  # the circle's radius along each axis, in that axis's units
    least_similarity: Floats

    needs_clean: ClassVar = False

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson)
        points, similarities = [], []
        for seen, held in trainer.inner_folds({"malware": trainer.malware()}):
            method, rows = cls._describe(trainer, seen["malware"]), trainer.rows.take(held["malware"])
            points.append(method._points(rows))
            similarities.append(method._similarities(rows))
        if not points:
            raise MalsieveError(
                "A circle is drawn on held-out members, so it takes two malicious rows at least."
            )
        centre, radii = draw_circle(np.vstack(points))
        least = max(np.quantile(np.hstack(similarities), OUTSIDE_SHARE) * 0.99, 1e-3)
        method = cls._describe(trainer, trainer.malware())
        return replace(method, centre=centre, radii=radii, least_similarity=np.array([least]))

    @classmethod
    def _describe(cls, trainer: Trainer, members: Indices) -> Self:
        """The family's portrait, with no circle drawn yet."""
        ensemble = trainer.fit({"malware": members}).blended(BLEND)
        singles = _singles(ensemble.alphabet)
        sequences = singles.encode(trainer.rows.take(members))
        counts = np.ones((OPENING, len(singles)))
        for sequence in sequences:
            counts[np.arange(min(len(sequence), OPENING)), sequence[:OPENING]] += 1
        exemplars = _exemplars(sequences, np.random.default_rng(trainer.lesson.seed))
        opening, ends = np.log(normalised(counts), dtype=np.float32), np.cumsum([*map(len, exemplars)])
        return cls(ensemble, opening, np.hstack(exemplars), ends, np.zeros(2), np.ones(2), np.ones(1))

    def score_rows(self, rows: Ragged) -> Floats:
        """Over 0.5 where both tests pass. The costly one is spared for files far outside the circle."""
        scores = 1 / (1 + reach(self._points(rows), self.centre, self.radii))
        near = np.flatnonzero(scores > 1 / 3)
        alike = self._similarities(rows.take(near))
        scores[near] = np.minimum(scores[near], alike / (alike + self.least_similarity))
        return scores[:, None]

    def contenders(self, row: Ragged) -> tuple[int, None]:
        return 0, None

    def _points(self, rows: Ragged) -> Floats:
        openings = (sequence[:OPENING] for sequence in self._singles.encode(rows))
        usualness = [self.opening[np.arange(len(each)), each].sum() / max(len(each), 1) for each in openings]
        return np.column_stack([usualness, self.ensemble.llpo(rows)[:, 0]])

    def _similarities(self, rows: Ragged) -> Floats:
        exemplars = np.split(self.exemplars, self.exemplar_ends[:-1])
        candidates = map(stretches, self._singles.encode(rows))
        return np.array([max(similarity(each, exemplar) for exemplar in exemplars) for each in candidates])

    @cached_property
    def _singles(self) -> Alphabet:
        return _singles(self.ensemble.alphabet)


def draw_circle(points: Floats) -> tuple[Floats, Floats]:
    """The centre and radii of the circle that holds nearly all the points, once they are standardised."""
    centre, spread = points.mean(axis=0), np.maximum(points.std(axis=0), LEAST_SPREAD)
    return centre, spread * max(np.quantile(reach(points, centre, spread), 1 - OUTSIDE_SHARE), 1)


def reach(points: Floats, centre: Floats, radii: Floats) -> Floats:
    """Distance from the centre, in radii: up to 1 is inside."""
    return np.asarray(np.linalg.norm((points - centre) / radii, axis=1))


def _singles(alphabet: Alphabet) -> Alphabet:
    return Alphabet(1, [gram for gram in alphabet.grams if len(gram) <= 1])


def _exemplars(members: Sequences, random: np.random.Generator) -> list[Stretches]:
    """Each is the member least like those chosen before it."""
    candidates = [stretches(members[row]) for row in random.permutation(len(members))[: 4 * EXEMPLARS]]
    chosen: list[Stretches] = []
    likeness = np.zeros(len(candidates))
    while len(chosen) < EXEMPLARS and likeness.min() < 1:
        chosen.append(candidates[likeness.argmin()])
        likeness = np.maximum(likeness, [similarity(chosen[-1], each) for each in candidates])
    return chosen


METHOD = Circle
