"""Dueling HMMs (Austin et al., 2013): a file is malware if a family's model explains it better than any
model of clean code does.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.kernels import Floats
from malsieve.learn.hmm.lanes import LANES
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.rows import as_sequences
from malsieve.learn.hmm.training import Sources, Trainer
from malsieve.learn.kmeans import kmeans
from malsieve.learn.method import Lesson
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Ragged, Table

BLEND = 0.4
WORDS = 300_000  # a family spans compilers, and each needs its share
FILES_PER_CLEAN_MODEL = 8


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
        return margins(self.ensemble.llpo(rows), self.is_malware) - self.lead

    def contenders(self, row: Ragged) -> tuple[int, int]:
        (llpo,) = self.ensemble.llpo(row)
        malware, clean = (
            np.where(side, llpo, -np.inf).argmax() for side in (self.is_malware, ~self.is_malware)
        )
        return int(malware), int(clean)


def margins(llpo: Floats, is_malware: NDArray[np.bool_]) -> Floats:
    """The best malware model's LLPO less the best clean model's."""
    return np.asarray(llpo[:, is_malware].max(axis=1) - llpo[:, ~is_malware].max(axis=1))


def train_duel(trainer: Trainer) -> tuple[Ensemble, NDArray[np.bool_], Floats]:
    """The fields of a Duel."""
    families = {f"family {name}": rows for name, rows in trainer.malware_families().items()}
    clean, compilers = _kinds_of_clean(trainer), _compilers(trainer)
    if not clean and not compilers:
        raise MalsieveError(
            "These sequences are not machine code, so the duel needs clean rows as its other side."
        )

    def fit(families: Sources) -> Ensemble:
        ensemble = trainer.fit({**families, **clean}, compilers.alphabet if compilers else None)
        return (ensemble.joined(compilers) if compilers else ensemble).blended(BLEND)

    ensemble = fit(families)
    is_malware = np.arange(len(ensemble.names)) < len(families)
    # With no clean rows to set a threshold on, a tie is too little: ask half of what weaker members win by.
    wins = [
        margins(fit(seen).llpo(trainer.rows.take(np.hstack([*held.values()]))), is_malware)
        for seen, held in (() if clean else trainer.inner_folds(families))
    ]
    lead = max(np.quantile(np.hstack(wins), 0.25) / 2, 0) if wins else 0
    return ensemble, is_malware, np.array([lead], np.float64)


def _kinds_of_clean(trainer: Trainer) -> Sources:
    """Clean rows seldom say which compiler made them, so they are grouped by their mix of opcodes."""
    clean = trainer.members(0)
    if not len(clean):
        return {}
    rows = as_sequences(trainer.rows).take(clean)
    common = np.argsort(-np.bincount(trainer.rows.ids), kind="stable")[:200]
    mixes = np.sqrt([np.bincount(row, minlength=common.max() + 1)[common] / len(row) for row in rows])
    count = min(LANES - 1, 1 + len(clean) // FILES_PER_CLEAN_MODEL)
    kinds = kmeans(mixes, count, np.random.default_rng(trainer.lesson.seed)).clusters
    return {f"clean {kind + 1}": clean[kinds == kind] for kind in range(kinds.max() + 1)}


def _compilers(trainer: Trainer) -> Ensemble | None:
    """None where the rows are in another language, such as API calls."""
    if trainer.lesson.background is None:
        return None
    compilers = Ensemble.load(trainer.lesson.background)
    known = np.array([(word,) in compilers.alphabet.numbers for word in trainer.rows.vocabulary])
    return compilers if known[trainer.rows.ids].mean() > 0.5 else None


METHOD = Duel
