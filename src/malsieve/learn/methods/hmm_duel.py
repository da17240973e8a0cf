"""Dueling HMMs (Austin et al., 2013): a file is malware if a family's model explains it better than any
model of clean code does.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.lanes import LANES
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.training import Sources, Trainer
from malsieve.learn.method import Lesson
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Floats, Ragged, Table

BLEND = 0.03
WORDS = 150_000


@dataclass(frozen=True)
class Duel(HmmMethod):
    """The ensemble holds the families, then the kinds of clean training rows, then the compilers."""

    is_malware: NDArray[np.bool_]  # for each model
    lead: Floats  # what a family must win by, for a score of 0.5

    needs_clean: ClassVar = False

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        return cls(*train_duel(Trainer.of(table, lesson, words=WORDS)))

    def score_rows(self, rows: Ragged) -> Floats:
        return sigmoid(LOG_ODDS_PER_NAT * self.margins(rows))[:, None]

    def margins(self, rows: Ragged) -> Floats:
        return margins(self.ensemble.readings(rows), self.is_malware) - self.lead

    def contenders(self, row: Ragged) -> tuple[int, int]:
        (llpo,) = self.ensemble.readings(row).mean(axis=1)
        malware, clean = (
            np.where(side, llpo, -np.inf).argmax() for side in (self.is_malware, ~self.is_malware)
        )
        return int(malware), int(clean)


def margins(readings: Floats, is_malware: NDArray[np.bool_]) -> Floats:
    """The best malware model's LLPO less the best clean model's, each averaged over the readings."""
    llpo = readings.mean(axis=1)
    return np.asarray(llpo[:, is_malware].max(axis=1) - llpo[:, ~is_malware].max(axis=1))


def train_duel(trainer: Trainer) -> tuple[Ensemble, NDArray[np.bool_], Floats]:
    """The fields of a Duel."""
    families = {f"family {name}": rows for name, rows in trainer.malware_families().items()}
    clean, compilers = _kinds_of_clean(trainer), _compilers(trainer)
    if not clean and not compilers:
        raise MalsieveError(
            "These sequences are not machine code, so the duel needs clean rows as its other side."
        )

    def fit(families: Sources) -> tuple[Ensemble, NDArray[np.bool_]]:
        # Against the compilers alone, a kind would win every program that was built the same way.
        malware = _kinds_of_malware(trainer, families) if clean else families
        ensemble = trainer.fit({**malware, **clean}, compilers.alphabet if compilers else None)
        ensemble = (ensemble.joined(compilers) if compilers else ensemble).blended(BLEND)
        return ensemble, np.arange(len(ensemble.names)) < len(malware)

    # With no clean rows to set a threshold on, a tie is too little: ask half of what weaker members win by.
    wins = []
    for seen, held in () if clean else trainer.inner_folds(families):
        ensemble, is_malware = fit(seen)
        wins.append(margins(ensemble.readings(trainer.rows.take(np.hstack([*held.values()]))), is_malware))
    lead = max(np.quantile(np.hstack(wins), 0.25) / 2, 0) if wins else 0
    return *fit(families), np.array([lead], np.float64)


def _kinds_of_malware(trainer: Trainer, families: Sources) -> Sources:
    """Each family as a whole, for members of a new kind, and by kind, to be as sharp as the clean models."""
    sources = {}
    for name, members in families.items():
        sources[name] = members
        if len(kinds := trainer.kinds(members, max((LANES - 1) // len(families), 1))) > 1:
            sources |= {f"{name}, kind {number}": rows for number, rows in enumerate(kinds, 1)}
    return sources


def _kinds_of_clean(trainer: Trainer) -> Sources:
    clean = trainer.members(0)
    kinds = trainer.kinds(clean, LANES - 1) if len(clean) else []
    return {f"clean {number}": rows for number, rows in enumerate(kinds, 1)}


def _compilers(trainer: Trainer) -> Ensemble | None:
    """None where the rows are in another language, such as API calls."""
    if trainer.lesson.background is None:
        return None
    compilers = Ensemble.load(trainer.lesson.background)
    known = np.array([(word,) in compilers.alphabet.numbers for word in trainer.rows.vocabulary])
    return compilers if known[trainer.rows.ids].mean() > 0.5 else None


METHOD = Duel
