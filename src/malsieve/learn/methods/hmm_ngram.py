"""One HMM over opcode n-grams for each family (Thunga and Neelisetti, 2015).

The likeliest model names the family, after a learned correction: some models flatter every file, and
families that share a packer can be told apart only by how common each is.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.kernels import Floats
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.rows import FEWEST_WORDS
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.hmm.training import Sources, Trainer
from malsieve.learn.manifest import Target
from malsieve.learn.method import Lesson
from malsieve.learn.odds import softmax
from malsieve.learn.table import Indices, Ragged, Table

BLEND = 0.1
READINGS = 2
UNKNOWN_SHARE = 0.01


@dataclass(frozen=True)
class NGram(HmmMethod):
    weights: Floats  # from the centred LLPOs and a constant to log-odds
    floors: Floats  # for each family, the LLPO under which its win is "unknown"; empty for detection

    targets: ClassVar[frozenset[Target]] = frozenset({"label", "family"})
    knows_unknown: ClassVar = True

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson)
        sources = {str(number): trainer.members(number) for number in range(max(lesson.outputs, 2))}
        if not all(map(len, sources.values())):
            raise MalsieveError(f"Each class needs a row of {FEWEST_WORDS} tokens or more.")
        ensemble = trainer.fit(sources).blended(BLEND)
        seen = np.hstack([*sources.values()])
        unseen, held_out = _held_out(trainer, sources)
        # Files to come are of both kinds: near-copies of these rows, and new groups, which get a vote each.
        weights = _fit_correction(
            np.vstack([_readings(ensemble, trainer.rows)[seen], held_out]),
            lesson.classes[np.append(seen, unseen)],
            votes=np.append(np.ones(len(seen)), 1 / np.bincount(trainer.units)[trainer.units[unseen]]),
        )
        families = range(lesson.outputs if lesson.target == "family" else 0)
        floors = [_floor(held_out[lesson.classes[unseen] == family, 0, family]) for family in families]
        return cls(ensemble, weights, np.array(floors))

    def score_rows(self, rows: Ragged) -> Floats:
        """A family that is named scores over 0.5. For an unknown file, none does."""
        llpo = _readings(self.ensemble, rows)
        chances = softmax(np.einsum("ri,if->rf", _inputs(llpo), self.weights))
        if not len(self.floors):
            return chances[:, 1:]
        wins = np.eye(len(self.floors), dtype=bool)[chances.argmax(axis=1)]
        return np.where((llpo[:, 0] >= self.floors)[wins][:, None], (chances + wins) / 2, chances / 4)

    def contenders(self, row: Ragged) -> tuple[int, int]:
        if not len(self.floors):
            return 1, 0
        winner, runner_up, *_ = np.argsort(-self.score_rows(row)[0]).tolist()
        return winner, runner_up


def _held_out(trainer: Trainer, sources: Sources) -> tuple[Indices, Floats]:
    """Rows, and their readings under models that never saw their group."""
    rows, llpo = [np.empty(0, np.intp)], [np.empty((0, READINGS, len(sources)))]
    for seen, held in trainer.inner_folds(sources):
        rows.append(np.hstack([*held.values()]))
        llpo.append(_readings(trainer.fit(seen).blended(BLEND), trainer.rows.take(rows[-1])))
    return np.hstack(rows), np.vstack(llpo)


def _readings(ensemble: Ensemble, rows: Ragged) -> Floats:
    """(rows, READINGS, models): each row's LLPO in full, and with each symbol only where it first occurs.

    In the second, one rare n-gram counts as much as a common one.
    """
    full = ensemble.alphabet.encode(rows)
    firsts = Sequences.of(row[np.sort(np.unique(row, return_index=True)[1])] for row in full)
    return np.stack([ensemble.bank.llpo(full), ensemble.bank.llpo(firsts)], axis=1)


def _inputs(llpo: Floats) -> Floats:
    centred = llpo - llpo.mean(axis=2, keepdims=True)
    return np.column_stack([*centred.swapaxes(0, 1), np.ones(len(llpo))])


def _fit_correction(llpo: Floats, classes: Indices, votes: Floats) -> Floats:
    """Multinomial logistic regression, drawn towards the plain rule that the likeliest model wins.

    Its parameters are the logarithm of how far each reading is trusted, then the departures from that rule.
    """
    from scipy.optimize import minimize

    inputs, models = _inputs(llpo), llpo.shape[2]
    truth = np.eye(models)[classes]
    plain = np.array([np.eye(inputs.shape[1], models, -reading * models) for reading in range(READINGS)])
    plain *= LOG_ODDS_PER_NAT / READINGS

    def weights_of(free: Floats) -> Floats:
        return np.asarray(
            np.tensordot(np.exp(free[:READINGS]), plain, 1) + free[READINGS:].reshape(-1, models)
        )

    def loss_and_slope(free: Floats) -> tuple[float, Floats]:
        chances = softmax(inputs @ weights_of(free))
        loss = -votes @ np.log((chances * truth).sum(axis=1) + 1e-300)
        slope = inputs.T @ (votes[:, None] * (chances - truth))
        trust = np.exp(free[:READINGS]) * np.tensordot(plain, slope)
        return loss + free @ free / 2, np.append(trust, slope) + free

    return weights_of(
        minimize(loss_and_slope, np.zeros(READINGS + plain[0].size), jac=True, method="L-BFGS-B").x
    )


def _floor(own: Floats) -> float:
    """The first percentile of a family's held-out LLPOs. With too few to show it, a prediction bound."""
    from scipy.special import stdtrit

    if len(own) < 3:
        return -np.inf
    floor = np.quantile(own, UNKNOWN_SHARE, method="lower")
    if len(own) < 1 / UNKNOWN_SHARE:
        spread = own.std(ddof=1) * np.sqrt(1 + 1 / len(own))
        floor = min(floor, own.mean() + stdtrit(len(own) - 1, UNKNOWN_SHARE) * spread)
    return float(floor)


METHOD = NGram
