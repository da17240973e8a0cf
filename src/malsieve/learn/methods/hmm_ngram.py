"""One HMM over opcode n-grams for each family (Thunga and Neelisetti, 2015).

The likeliest model names the family, after a correction for the models that flatter every file. That
correction, the smoothing and the floors for "unknown" all come from folds inside the training data.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.kernels import Floats
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.rows import FEWEST_WORDS
from malsieve.learn.hmm.training import Sources, Trainer
from malsieve.learn.manifest import Target
from malsieve.learn.method import Lesson
from malsieve.learn.odds import softmax
from malsieve.learn.table import Indices, Ragged, Table

BLENDS = (0.1, 0.01, 0.5)
UNKNOWN_SHARE = 0.01


@dataclass(frozen=True)
class NGram(HmmMethod):
    weights: Floats  # (models + 1, models): from the centred LLPOs and a constant to log-odds
    floors: Floats  # for each family, the LLPO under which its win is "unknown"; empty for detection

    targets: ClassVar[frozenset[Target]] = frozenset({"label", "family"})
    knows_unknown: ClassVar = True

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson)
        sources = {str(number): trainer.members(number) for number in range(max(lesson.outputs, 2))}
        if not all(map(len, sources.values())):
            raise MalsieveError(f"Each class needs a row of {FEWEST_WORDS} tokens or more.")
        rows, llpo = _held_out(trainer, sources)
        classes, votes = lesson.classes[rows], 1 / np.bincount(trainer.units)[trainer.units[rows]]
        corrections = [_fit_correction(each, classes, votes) for each in llpo]
        best = int(np.argmin([loss for loss, _ in corrections]))
        families = range(lesson.outputs if lesson.target == "family" else 0)
        floors = np.array([_floor(llpo[best][classes == family, family]) for family in families])
        return cls(trainer.fit(sources).blended(BLENDS[best]), corrections[best][1], floors)

    def score_rows(self, rows: Ragged) -> Floats:
        """A family that is named scores over 0.5. For an unknown file, none does."""
        llpo = self.ensemble.llpo(rows)
        chances = softmax(_inputs(llpo) @ self.weights)
        if not len(self.floors):
            return chances[:, 1:]
        wins = np.eye(len(self.floors), dtype=bool)[chances.argmax(axis=1)]
        return np.where((llpo >= self.floors)[wins][:, None], (chances + wins) / 2, chances / 4)

    def contenders(self, row: Ragged) -> tuple[int, int]:
        if not len(self.floors):
            return 1, 0
        winner, runner_up, *_ = np.argsort(-_inputs(self.ensemble.llpo(row))[0] @ self.weights).tolist()
        return winner, runner_up


def _held_out(trainer: Trainer, sources: Sources) -> tuple[Indices, Floats]:
    """Rows, and for each of the blends their LLPOs under models that never saw their group."""
    rows, llpo = [np.empty(0, np.intp)], [np.empty((len(BLENDS), 0, len(sources)))]
    for seen, held in trainer.inner_folds(sources):
        ensemble = trainer.fit(seen)
        rows.append(np.hstack([*held.values()]))
        sequences = ensemble.alphabet.encode(trainer.rows.take(rows[-1]))
        llpo.append(np.array([ensemble.blended(share).bank.llpo(sequences) for share in BLENDS]))
    return np.hstack(rows), np.hstack(llpo)


def _inputs(llpo: Floats) -> Floats:
    return np.column_stack([llpo - llpo.mean(axis=1, keepdims=True), np.ones(len(llpo))])


def _fit_correction(llpo: Floats, classes: Indices, votes: Floats) -> tuple[float, Floats]:
    """Multinomial logistic regression, drawn towards the plain rule that the likeliest model wins."""
    from scipy.optimize import minimize

    inputs, truth = _inputs(llpo), np.eye(llpo.shape[1])[classes]
    plain = np.eye(inputs.shape[1], truth.shape[1])

    def weights_of(free: Floats) -> Floats:
        return np.asarray(LOG_ODDS_PER_NAT * np.exp(free[0]) * plain + free[1:].reshape(plain.shape))

    def loss_and_slope(free: Floats) -> tuple[float, Floats]:
        chances = softmax(inputs @ weights_of(free))
        loss = -votes @ np.log((chances * truth).sum(axis=1) + 1e-300)
        slope = inputs.T @ (votes[:, None] * (chances - truth))
        sharpening = LOG_ODDS_PER_NAT * np.exp(free[0]) * np.sum(slope * plain)
        return loss + free @ free / 2, np.append(sharpening, slope) + free

    found = minimize(loss_and_slope, np.zeros(1 + plain.size), jac=True, method="L-BFGS-B")
    return found.fun, weights_of(found.x)


def _floor(own: Floats) -> float:
    """The first percentile of a family's held-out LLPOs. With too few to show it, that of a normal curve."""
    if len(own) < 3:
        return -np.inf
    floor = np.quantile(own, UNKNOWN_SHARE, method="lower")
    if len(own) < 1 / UNKNOWN_SHARE:
        floor = min(floor, own.mean() - 2.33 * own.std(ddof=1))
    return float(floor)


METHOD = NGram
