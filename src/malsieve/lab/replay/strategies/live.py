"""What `review` and `adapt` would have done, gate aside: a correction learned without the training rows."""

import numpy as np

from malsieve.lab.replay.strategies.frozen import Frozen
from malsieve.lab.replay.strategy import Prediction, Setup
from malsieve.learn.likeness.queries import choose_queries, review_worth
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.method import Lesson
from malsieve.learn.methods.kernel import LOG_ODDS_PER_MARGIN, Kernel
from malsieve.learn.odds import logit, sigmoid
from malsieve.learn.table import Indices, Table, joined


class Live(Frozen):
    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        super().__init__(table, labels, setup)
        self._labelled, self._labels = table.take(np.empty(0, np.intp)), labels[:0]
        self._offsets, self._latest = np.empty(0), table
        self._correction = Kernel.fit(self._labelled, Lesson(self._labels))

    def predict(self, table: Table) -> Prediction:
        odds = logit(self._method.score(table)) + logit(self._correction.score(table))
        flagged = odds[:, 0] > 0
        found = self._calibration.assess(table, sigmoid(odds), flagged.astype(np.intp))
        worth = review_worth(odds[:, 0] / LOG_ODDS_PER_MARGIN, found)
        return Prediction(flagged, found.unsure, found.credibility, worth)

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        self._latest = table
        queries = choose_queries(Traits.of(table), prediction.figures, budget, Traits.of(self._labelled))
        return np.array([query.row for query in queries], np.intp)

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:
        self._labelled, self._labels = joined([self._labelled, table]), np.concatenate([self._labels, labels])
        self._offsets = np.concatenate([self._offsets, logit(self._method.score(table)[:, 0])])
        self._correction = Kernel.fit(
            self._labelled, Lesson(self._labels, offsets=self._offsets), self._latest
        )
        self._calibration = self._calibration.familiar_with(table, labels)


STRATEGY = Live
