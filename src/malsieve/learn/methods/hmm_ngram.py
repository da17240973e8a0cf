"""A model of opcode n-grams for each family (Thunga and Neelisetti, 2015), made of an HMM for each kind of
member: one HMM for all of a large family fits each packer in it worse than a small family's does.

The family of the likeliest HMM wins, after a learned correction: some models flatter every file, and
families that share a packer can be told apart only by how common each is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.ensemble import READINGS, Ensemble
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.rows import FEWEST_WORDS
from malsieve.learn.hmm.training import Sources, Trainer
from malsieve.learn.manifest import Target
from malsieve.learn.method import Lesson
from malsieve.learn.odds import softmax
from malsieve.learn.table import Floats, Indices, Ragged, Table

BLEND = 0.1
STATES, WORDS = 4, 50_000  # the kinds do much of the work of states
MOST_KINDS, MOST_HMMS = 8, 64  # of one family, and of all unless there are more families
PENALTY = 5
UNKNOWN_SHARE = 0.01


@dataclass(frozen=True)
class NGram(HmmMethod):
    owns: NDArray[np.bool_]  # (classes, HMMs)
    weights: Floats  # from `_inputs` to log-odds
    floors: Floats  # for each family, the LLPO under which its win is "unknown"; empty for detection

    targets: ClassVar[frozenset[Target]] = frozenset({"label", "family"})
    knows_unknown: ClassVar = True

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson, states=STATES, words=WORDS)
        classes = {str(number): trainer.members(number) for number in range(max(lesson.outputs, 2))}
        if not all(map(len, classes.values())):
            raise MalsieveError(f"Each class needs a row of {FEWEST_WORDS} tokens or more.")
        most = int(np.clip(MOST_HMMS // len(classes), 1, MOST_KINDS))
        kinds = {name: trainer.kinds(rows, most) for name, rows in classes.items()}
        owns = np.repeat(np.eye(len(kinds), dtype=bool), list(map(len, kinds.values())), axis=1)
        ensemble = _fit_kinds(trainer, kinds, classes)
        seen = np.hstack([*classes.values()])
        unseen, held_out = _held_out(trainer, kinds, classes)
        # Files to come are of both sorts: near-copies of these rows, and new groups, which get a vote each.
        group_sizes = np.bincount(trainer.units)[trainer.units]
        weights = _fit_correction(
            _inputs(np.vstack([ensemble.readings(trainer.rows)[seen], held_out]), owns),
            lesson.classes[np.append(seen, unseen)],
            votes=np.append(group_sizes[seen] ** -0.5, 1 / group_sizes[unseen]),
        )
        best = _best(held_out[:, 0], owns)
        families = range(lesson.outputs if lesson.target == "family" else 0)
        floors = [_floor(best[lesson.classes[unseen] == family, family]) for family in families]
        return cls(ensemble, owns, weights, np.array(floors))

    def score_rows(self, rows: Ragged) -> Floats:
        """A family that is named scores over 0.5. For an unknown file, none does."""
        llpo = self.ensemble.readings(rows)
        chances = softmax(np.einsum("ri,if->rf", _inputs(llpo, self.owns), self.weights))
        if not len(self.floors):
            return chances[:, 1:]
        wins = np.eye(len(self.floors), dtype=bool)[chances.argmax(axis=1)]
        is_known = (_best(llpo[:, 0], self.owns) >= self.floors)[wins]
        return np.where(is_known[:, None], (chances + wins) / 2, chances / 4)

    def contenders(self, row: Ragged) -> tuple[int, int]:
        classes = np.argsort(-self.score_rows(row)[0])[:2] if len(self.floors) else [1, 0]
        winner, runner_up = np.where(self.owns[classes], self.ensemble.llpo(row), -np.inf).argmax(axis=1)
        return int(winner), int(runner_up)


def _fit_kinds(trainer: Trainer, kinds: Mapping[str, list[Indices]], seen: Sources) -> Ensemble:
    """A kind with no row among those `seen` is modelled by the rest of its class."""
    sources = {}
    for name, rows in seen.items():
        for number, kind in enumerate(kinds[name], 1):
            present = np.intersect1d(kind, rows)
            sources[f"{name}.{number}"] = present if len(present) else rows
    return trainer.fit(sources).blended(BLEND)


def _held_out(
    trainer: Trainer, kinds: Mapping[str, list[Indices]], classes: Sources
) -> tuple[Indices, Floats]:
    """Rows, and their readings under models that never saw their group."""
    rows, llpo = [np.empty(0, np.intp)], [np.empty((0, READINGS, sum(map(len, kinds.values()))))]
    for seen, held in trainer.inner_folds(classes):
        rows.append(np.hstack([*held.values()]))
        llpo.append(_fit_kinds(trainer, kinds, seen).readings(trainer.rows.take(rows[-1])))
    return np.hstack(rows), np.vstack(llpo)


def _best(llpo: Floats, owns: NDArray[np.bool_]) -> Floats:
    """Along the last axis, from HMMs to the best of each class."""
    return np.stack([llpo[..., own].max(axis=-1) for own in owns], axis=-1)


def _inputs(llpo: Floats, owns: NDArray[np.bool_]) -> Floats:
    """Centred LLPOs: each class's best in each reading, then a constant."""
    centred = llpo - llpo.mean(axis=2, keepdims=True)
    return np.column_stack([*_best(centred, owns).swapaxes(0, 1), np.ones(len(llpo))])


def _fit_correction(inputs: Floats, classes: Indices, votes: Floats) -> Floats:
    """Multinomial logistic regression, drawn towards the plain rule that the likeliest model wins.

    Its parameters are the logarithm of how far each reading is trusted, then the departures from that rule.
    """
    from scipy.optimize import minimize

    totals = np.bincount(classes, votes)
    votes = votes * np.sqrt(totals.mean() / totals)[classes]  # or small families are never named
    count = len(totals)
    truth = np.eye(count)[classes]
    plain = np.array([np.eye(inputs.shape[1], count, -reading * count) for reading in range(READINGS)])
    plain *= LOG_ODDS_PER_NAT / READINGS

    def weights_of(free: Floats) -> Floats:
        return np.asarray(
            np.tensordot(np.exp(free[:READINGS]), plain, 1) + free[READINGS:].reshape(-1, count)
        )

    def loss_and_slope(free: Floats) -> tuple[float, Floats]:
        chances = softmax(inputs @ weights_of(free))
        loss = -votes @ np.log((chances * truth).sum(axis=1) + 1e-300)
        slope = inputs.T @ (votes[:, None] * (chances - truth))
        trust = np.exp(free[:READINGS]) * np.tensordot(plain, slope)
        return loss + PENALTY * free @ free / 2, np.append(trust, slope) + PENALTY * free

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
