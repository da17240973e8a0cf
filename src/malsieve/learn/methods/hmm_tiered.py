"""The duel in two tiers (after Kalbhor, 2014): a glance settles most files, and only the rest get the duel.

The glance scores a few windows, spread over the file, under the families and the first clean models.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.hmm.bank import Bank
from malsieve.learn.hmm.kernels import Floats
from malsieve.learn.hmm.lanes import LANES
from malsieve.learn.hmm.training import Trainer
from malsieve.learn.method import Lesson
from malsieve.learn.methods.hmm_duel import WORDS, Duel, margins, train_duel
from malsieve.learn.table import Ragged, Table

GLANCE_WINDOW, GLANCE_WINDOWS = 250, 12
GUARD = 0.1  # nats of LLPO on each side of the band, for files unlike those that set it


@dataclass(frozen=True)
class Tiered(Duel):
    band: Floats  # the glances, from low to high, that leave the verdict open

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson, words=WORDS)
        method = cls(*train_duel(trainer), band=np.array([-np.inf, np.inf]))
        rows = trainer.rows.take(np.hstack([trainer.members(0), trainer.members(1)]))
        glances, flagged = method.glance(rows), method.margins(rows) > 0
        if flagged.all() or not flagged.any():
            return method
        edges = [glances[flagged].min(), glances[~flagged].max(), 0]
        return replace(method, band=np.array([min(edges) - GUARD, max(edges) + GUARD]))

    def margins(self, rows: Ragged) -> Floats:
        result = self.glance(rows)
        undecided = np.flatnonzero(self.is_open(result))
        result[undecided] = super().margins(rows.take(undecided))
        return result

    def is_open(self, glances: Floats) -> NDArray[np.bool_]:
        low, high = self.band
        return np.asarray((low <= glances) & (glances <= high))

    def glance(self, rows: Ragged) -> Floats:
        llpo = self._first_tier.llpo(self.ensemble.alphabet.encode(_spread_windows(rows)))
        return margins(llpo, self.is_malware[: len(self._first_tier)]) - self.lead

    @cached_property
    def _first_tier(self) -> Bank:
        """The families, and as many clean models as ride along in the same vectors for free."""
        count = LANES * (int(self.is_malware.sum()) // LANES + 1)
        return self.ensemble.bank.take(range(min(count, len(self.is_malware))))


def _spread_windows(rows: Ragged) -> Ragged:
    lengths = np.diff(rows.offsets)
    kept = np.minimum(lengths, GLANCE_WINDOW * GLANCE_WINDOWS)
    gaps = (lengths - kept) // (GLANCE_WINDOWS - 1)
    places = [
        first + np.arange(count) + np.arange(count) // GLANCE_WINDOW * gap
        for first, count, gap in zip(rows.offsets[:-1], kept, gaps, strict=True)
    ]
    return Ragged(rows.vocabulary, rows.ids[np.hstack([kept[:0], *places])], np.append(0, np.cumsum(kept)))


METHOD = Tiered
