"""Update a classifier with each label; on drift, fit it and its features anew (Ceschin et al. 2023)."""

from typing import Any, ClassVar

import numpy as np

from malsieve.core.extras import needs_extra
from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.learn.odds import sigmoid
from malsieve.learn.stream.detectors import DETECTORS, Level
from malsieve.learn.stream.tfidf import Extractor
from malsieve.learn.table import Indices, Table, joined

with needs_extra("train"):
    from sklearn.linear_model import SGDClassifier

FEWEST_ROWS, FEWEST_OF_A_CLASS = 500, 25  # for a refit; a shorter buffer is topped up with earlier rows
_PASSES = 10


class FastFurious(Strategy):
    options: ClassVar = {
        "detector": "ddm (the default), eddm, adwin or kswin",
        "refit": "what a drift renews: both (the default), or the classifier alone",
    }

    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        self._table, self._labels, self._seed = table, labels, setup.seed
        self._renews_features = setup.choice("refit", ("both", "classifier")) == "both"
        self._new_detector = DETECTORS[setup.choice("detector", DETECTORS)]
        self._detector = self._new_detector(setup.seed)
        self._random = np.random.default_rng(setup.seed)
        self._has_drifted = False
        self.extractor = Extractor.fit(table)
        self._classifier = self._fitted(table, labels)

    def predict(self, table: Table) -> Prediction:
        margins = self._classifier.decision_function(self.extractor.extract(table))
        return Prediction(
            margins > 0, np.zeros(table.size, bool), np.full(table.size, np.nan), sigmoid(margins)
        )

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        return np.sort(self._random.permutation(table.size)[:budget])

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:
        """The errors are those of the predictions made at the time, so only the last drift needs a refit."""
        learned = first = self._table.size
        self._table, self._labels = joined([self._table, table]), np.concatenate([self._labels, labels])
        span = 0
        for count, loss in enumerate(np.abs(prediction.figures - labels).tolist(), first + 1):
            if self._detector.update(loss) is Level.DRIFT:
                learned, span = count, self._detector.span
                self._detector = self._new_detector(self._seed)
        if learned > first:
            self._refit(self._buffer(learned, span))
        if len(rest := np.arange(learned, self._table.size)):
            self._classifier.partial_fit(self.extractor.extract(self._table.take(rest)), self._labels[rest])

    def raises_alarm(self, prediction: Prediction) -> bool:
        has_drifted, self._has_drifted = self._has_drifted, False
        return has_drifted

    def _buffer(self, end: int, span: int) -> Indices:
        """The rows that the detector points to, and as many before them as a refit needs."""
        earliest = [np.flatnonzero(self._labels[:end] == label)[-FEWEST_OF_A_CLASS:][0] for label in (0, 1)]
        return np.arange(max(min(end - span, end - FEWEST_ROWS, *earliest), 0), end)

    def _refit(self, rows: Indices) -> None:
        table = self._table.take(rows)
        if self._renews_features:
            self.extractor = Extractor.fit(table)
        self._classifier = self._fitted(table, self._labels[rows])
        self._has_drifted = True

    def _fitted(self, table: Table, labels: Indices) -> Any:
        classifier = SGDClassifier(max_iter=_PASSES, tol=None, random_state=self._seed)
        return classifier.fit(self.extractor.extract(table), labels)


STRATEGY = FastFurious
