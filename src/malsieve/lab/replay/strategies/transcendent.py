"""Label the least credible rows, and train again on all that is labelled (Barbero et al. 2022)."""

from typing import ClassVar

import numpy as np

from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.learn.conformal.evaluators import EVALUATORS
from malsieve.learn.table import Indices, Table, joined


class Transcendent(Strategy):
    options: ClassVar = {"evaluator": "ice (the default), cce, approx-tce or tce"}

    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        self._table, self._labels, self._setup = table, labels, setup
        self._build = EVALUATORS[setup.choice("evaluator", EVALUATORS)]
        self._evaluator = self._build(setup.problem(table, labels))

    def predict(self, table: Table) -> Prediction:
        flagged, assessment = self._evaluator.judge(table)
        return Prediction(flagged, assessment.unsure, assessment.credibility, assessment.by_score)

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        return np.argsort(prediction.figures, kind="stable")[:budget]

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:
        # In front, where no evaluator holds them back: chosen for being odd, they are no fair reference.
        self._table, self._labels = joined([table, self._table]), np.concatenate([labels, self._labels])
        self._evaluator = self._build(self._setup.problem(self._table, self._labels))

    def raises_alarm(self, prediction: Prediction) -> bool:
        return self._evaluator.shows_drift(prediction.unsure, prediction.credibility)


STRATEGY = Transcendent
