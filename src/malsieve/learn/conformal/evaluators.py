"""The four evaluators of Transcendent, which differ in where their held-out scores come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.conformal.calibration import REJECTION_BUDGET, Assessment, Calibration, HeldOut
from malsieve.learn.method import Method
from malsieve.learn.table import Floats, Indices, Table

FOLDS = 10
QUORUM = 0.7
CALIBRATION_SHARE = 0.34
MOST_FOR_TCE = 2000

Fit = Callable[[Table, Indices], Method]
"""Fits a detection method to rows and their classes."""


@dataclass(frozen=True)
class Problem:
    table: Table  # oldest row first
    classes: Indices
    fit: Fit
    budget: float = REJECTION_BUDGET
    seed: int = 0

    def without(self, rows: Indices) -> tuple[Method, HeldOut]:
        """The method fitted on all other rows, and what it makes of these."""
        rest = np.delete(np.arange(self.table.size), rows)
        method = self.fit(self.table.take(rest), self.classes[rest])
        return method, HeldOut(rows, method.score(self.table.take(rows)))

    def calibrate(self, held: HeldOut) -> Calibration:
        return Calibration.fit(self.table, self.classes, held, _decided(held.scores), self.budget, self.seed)

    def folds(self, count: int) -> list[Indices]:
        """Stratified, and at random."""
        shuffled = np.random.default_rng(self.seed).permutation(self.table.size)
        dealt = shuffled[np.argsort(self.classes[shuffled], kind="stable")]
        return [dealt[start::count] for start in range(min(count, len(dealt)))]

    def newest(self) -> Indices:
        """The newest part of each class."""
        members = (np.flatnonzero(self.classes == number) for number in (0, 1))
        return np.concatenate([rows[round(len(rows) * (1 - CALIBRATION_SHARE)) :] for rows in members])


class Judgement(NamedTuple):
    flagged: NDArray[np.bool_]
    assessment: Assessment


@dataclass(frozen=True)
class Evaluator:
    """Calibrated methods that vote. A tie is malware, and a row is kept if a quorum agree and keep it."""

    members: Sequence[tuple[Method, Calibration]]

    def judge(self, table: Table) -> Judgement:
        scores = [method.score(table) for method, _ in self.members]
        votes = np.array([_decided(each) for each in scores])
        predicted = (votes.mean(axis=0) >= 0.5).astype(np.intp)
        found = [
            own.assess(table, each, predicted) for (_, own), each in zip(self.members, scores, strict=True)
        ]
        means = Assessment(*np.mean(found, axis=0))
        backing = ((votes == predicted) & ~np.array([each.unsure for each in found])).mean(axis=0)
        return Judgement(predicted == 1, means._replace(unsure=backing < QUORUM, strange=means.strange > 0.5))

    def shows_drift(self, unsure: NDArray[np.bool_], credible: Floats) -> bool:
        return all(calibration.shows_drift(unsure, credible) for _, calibration in self.members)


def ice(problem: Problem) -> Evaluator:
    """Inductive: one fit, calibrated on the newest rows, which it does not learn from."""
    method, held = problem.without(problem.newest())
    return Evaluator([(method, problem.calibrate(held))])


def cce(problem: Problem) -> Evaluator:
    """Cross: an inductive evaluator for each fold."""
    fitted = map(problem.without, problem.folds(FOLDS))
    return Evaluator([(method, problem.calibrate(held)) for method, held in fitted])


def approximate_tce(problem: Problem, folds: int = FOLDS) -> Evaluator:
    """Fitted on every row, and calibrated on the pooled scores of a cross-validation."""
    parts = [problem.without(rows)[1] for rows in problem.folds(folds)]
    held = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
    return Evaluator([(problem.fit(problem.table, problem.classes), problem.calibrate(held))])


def tce(problem: Problem) -> Evaluator:
    """Transductive, as in Transcend: a fit for every row that is left out."""
    if problem.table.size > MOST_FOR_TCE:
        raise MalsieveError(
            f"The evaluator tce fits a model for each row, so it takes at most {MOST_FOR_TCE:,} rows, "
            f"not {problem.table.size:,}. Use approx-tce."
        )
    return approximate_tce(problem, problem.table.size)


EVALUATORS: dict[str, Callable[[Problem], Evaluator]] = {
    "ice": ice,
    "cce": cce,
    "approx-tce": approximate_tce,
    "tce": tce,
}


def _decided(scores: Floats) -> Indices:
    return (scores[:, 0] > 0.5).astype(np.intp)
