"""A pool of online learners that updates itself from its own answers, and a variant that is warier."""

import copy
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.conformal.pvalues import Reference, margin_strangeness
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.metrics import Confusion
from malsieve.learn.stream.learners import LEARNERS
from malsieve.learn.table import Floats, Indices

BUFFER = 500
YOUNG_FROM, YOUNG_TO = 0.3, 0.7


class Vote(NamedTuple):
    is_malicious: bool
    is_unsure: bool  # no learner is young


def juvenilization(buffered: Floats, scores: Floats) -> Floats:
    """For each learner, the share of its buffered scores on the same side of 0 that are no farther from it.

    >>> juvenilization(np.array([[2, 1, 0.7, 0.5, 0.2, -1]]), np.array([0.7]))
    array([0.6])
    """
    same_side = (buffered > 0) == (scores > 0)[:, None]
    nearer = same_side & (np.abs(buffered) <= np.abs(scores)[:, None])
    return np.asarray(nearer.sum(axis=1) / np.maximum(same_side.sum(axis=1), 1))


class Pool:
    """DroidEvolver (Xu et al. 2019): young learners vote with their scores; ageing ones learn from it."""

    def __init__(self, traits: Traits, labels: Indices, self_updating: bool, seed: int = 0) -> None:
        self._self_updating, self._random = self_updating, np.random.default_rng(seed)
        self._numbering: dict[int, int] = {}
        self._learners = [kind() for kind in LEARNERS]
        self._start(self._rows(traits), labels)

    def judge(self, traits: Traits) -> list[Vote]:
        return [self._judge(row) for row in self._rows(traits)]

    def _start(self, rows: Sequence[Indices], labels: Indices) -> None:
        self._train(rows, labels)
        sample = self._random.permutation(len(rows))[:BUFFER]
        self._buffer = self._score_all([rows[number] for number in sample])

    def _train(self, rows: Sequence[Indices], labels: Indices) -> None:
        for row, label in zip(rows, labels.tolist(), strict=True):
            for learner in self._learners:
                learner.learn(row, 2 * label - 1)

    def _judge(self, row: Indices) -> Vote:
        scores = self._score(row)
        self._buffer[:, self._random.integers(self._buffer.shape[1])] = scores
        indicators = juvenilization(self._buffer, scores)
        is_young = (indicators >= YOUNG_FROM) & (indicators <= YOUNG_TO)
        if not is_young.any():
            return Vote(scores.sum() > 0, True)
        is_malicious = scores[is_young].sum() > 0
        if self._self_updating:
            for number in np.flatnonzero(~is_young):
                self._learners[number].learn(row, 1 if is_malicious else -1)
        return Vote(is_malicious, False)

    def _rows(self, traits: Traits) -> list[Indices]:
        """Each new trait gets a number of its own."""
        distinct, places = np.unique(traits.ids, return_inverse=True)
        numbers = [self._numbering.setdefault(trait, len(self._numbering)) for trait in distinct.tolist()]
        for learner in self._learners:
            learner.grow(len(self._numbering))
        return np.split(np.array(numbers, np.intp)[places], traits.offsets[1:-1])

    def _score(self, row: Indices) -> Floats:
        return np.array([learner.score(row) for learner in self._learners])

    def _score_all(self, rows: Sequence[Indices]) -> Floats:
        """A row of scores for each learner."""
        features, holders = np.concatenate(rows), np.repeat(np.arange(len(rows)), list(map(len, rows)))
        return np.array([learner.scores(features, holders, len(rows)) for learner in self._learners])


class WaryPool(Pool):
    """After DroidEvolver++ (Kan et al. 2021), which resists poisoning itself.

    Each young learner has one vote, only a low indicator means ageing, each class keeps its share of the
    buffer, and buffered scores follow an update. Beyond that paper, only credible answers are learned, and
    a batch's updates are undone if they cost F1 on labelled rows that were held back.
    """

    HELD_BACK = 0.2
    MALICIOUS_SHARE = 0.2
    LEAST_CREDIBILITY = 0.1
    MOST_F1_LOST = 0.02

    def judge(self, traits: Traits) -> list[Vote]:
        rows = self._rows(traits)
        earlier = copy.deepcopy(self._learners)
        votes = [self._judge(row) for row in rows]
        if self._held_back_f1() < self._first_f1 - self.MOST_F1_LOST:
            self._learners = earlier
            self._buffer = self._score_all(self._buffered_rows)
        return votes

    def _start(self, rows: Sequence[Indices], labels: Indices) -> None:
        is_held = np.arange(len(rows)) % round(1 / self.HELD_BACK) == 0
        self._train(list(compress(rows, ~is_held)), labels[~is_held])
        self._held_rows, self._held_labels = list(compress(rows, is_held)), labels[is_held]
        self._first_f1 = self._held_back_f1()
        pooled = self._score_all(self._held_rows).sum(axis=0)
        self._reference = Reference.of(margin_strangeness(pooled[:, None]), self._held_labels)

        malicious = round(BUFFER * self.MALICIOUS_SHARE)
        self._places = (0, BUFFER - malicious), (BUFFER - malicious, BUFFER)
        self._buffered_rows = [
            rows[number]
            for label, (start, end) in enumerate(self._places)
            for number in self._random.choice(np.flatnonzero(labels == label), end - start)
        ]
        self._buffer = self._score_all(self._buffered_rows)

    def _judge(self, row: Indices) -> Vote:
        scores = self._score(row)
        is_young = juvenilization(self._buffer, scores) >= YOUNG_FROM
        is_malicious = bool(_majority(scores[is_young] if is_young.any() else scores))
        place = self._random.integers(*self._places[is_malicious])
        self._buffered_rows[place], self._buffer[:, place] = row, scores
        if (
            self._self_updating
            and 0 < is_young.sum() < len(is_young)
            and self._is_credible(scores, is_malicious)
        ):
            label = 1 if is_malicious else -1
            moved = [self._learners[number].learn(row, label) for number in np.flatnonzero(~is_young)]
            if any(moved):
                self._buffer = self._score_all(self._buffered_rows)
        return Vote(is_malicious, not is_young.any())

    def _is_credible(self, scores: Floats, is_malicious: bool) -> bool:
        (found,) = self._reference.p_values(margin_strangeness(scores.sum().reshape(1, 1)))
        return bool(found[int(is_malicious)] >= self.LEAST_CREDIBILITY)

    def _held_back_f1(self) -> float:
        return Confusion.of(self._held_labels, _majority(self._score_all(self._held_rows))).f1


def _majority(scores: Floats) -> NDArray[np.bool_]:
    """A tie is malware."""
    return np.asarray(2 * (scores > 0).sum(axis=0) >= len(scores))
