"""Train once and never again: what a detector comes to if left alone."""

from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.learn.conformal.evaluators import Evaluator
from malsieve.learn.table import Indices, Table


class Frozen(Strategy):
    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        problem = setup.problem(table, labels)
        self._calibration = problem.calibrate(problem.without(problem.newest())[1])
        self._method = setup.fit(table, labels)

    def predict(self, table: Table) -> Prediction:
        flagged, assessment = Evaluator([(self._method, self._calibration)]).judge(table)
        return Prediction(flagged, assessment.unsure, assessment.credibility, assessment.by_score)

    def raises_alarm(self, prediction: Prediction) -> bool:
        return self._calibration.shows_drift(prediction.unsure, prediction.credibility)


STRATEGY = Frozen
