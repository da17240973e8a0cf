"""One HMM of a family, and a threshold on the log-likelihood per opcode (Wong and Stamp, 2006).

Clean-looking code dilutes that average, so the best window has a threshold too, and either can flag.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from malsieve.learn.hmm.ensemble import Ensemble
from malsieve.learn.hmm.method import LOG_ODDS_PER_NAT, HmmMethod
from malsieve.learn.hmm.training import Trainer
from malsieve.learn.method import Lesson
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Floats, Ragged, Table
from malsieve.learn.thresholds import LOOSE_RATE, fit_threshold

WINDOW, STRIDE = 1000, 500
BLEND = 0.1


@dataclass(frozen=True)
class Threshold(HmmMethod):
    cuts: Floats  # for the whole file and for its best window

    needs_clean: ClassVar = False

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        trainer = Trainer.of(table, lesson)
        families = trainer.malware_families()
        ensemble = trainer.fit(families).blended(BLEND)
        if len(clean := trainer.members(0)):
            scores = _whole_and_window(ensemble, trainer.rows.take(clean))
            return cls(
                ensemble, np.array([fit_threshold(column, LOOSE_RATE / 2).score for column in scores.T])
            )
        # With no clean file to go by, a file must score as the family's own do. For a window, that is half.
        held_out = [
            _whole_and_window(
                trainer.fit(seen).blended(BLEND), trainer.rows.take(np.hstack([*held.values()]))
            )
            for seen, held in trainer.inner_folds(families)
        ]
        scores = np.vstack(held_out or [_whole_and_window(ensemble, trainer.rows.take(trainer.malware()))])
        lowest = np.quantile(scores[:, 0], 0.05) - 0.05
        return cls(ensemble, np.array([lowest, np.median(scores[:, 1])]))

    def score_rows(self, rows: Ragged) -> Floats:
        margins = _whole_and_window(self.ensemble, rows) - self.cuts
        return sigmoid(LOG_ODDS_PER_NAT * margins.max(axis=1, keepdims=True))

    def contenders(self, row: Ragged) -> tuple[int, None]:
        return int(self.ensemble.llpo(row).argmax()), None


def _whole_and_window(ensemble: Ensemble, rows: Ragged) -> Floats:
    """The best family's LLPO on each whole row, and on the row's best window."""
    sequences = ensemble.alphabet.encode(rows)
    windows, owners = sequences.windows(WINDOW, STRIDE)
    best_window = np.full(len(sequences), -np.inf)
    np.maximum.at(best_window, owners, ensemble.bank.llpo(windows).max(axis=1))
    return np.column_stack([ensemble.bank.llpo(sequences).max(axis=1), best_window])


METHOD = Threshold
