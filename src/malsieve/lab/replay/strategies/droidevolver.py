"""A pool of five online learners that buys no labels (Xu et al. 2019)."""

import logging
from typing import ClassVar

import numpy as np

from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.stream.pool import Pool
from malsieve.learn.table import Indices, Table

log = logging.getLogger(__name__)


class DroidEvolver(Strategy):
    pool: ClassVar[type[Pool]] = Pool

    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        if not setup.pseudo_labels:
            log.warning(
                "DroidEvolver's pool stays as trained. To let it learn its own answers, add --pseudo-labels."
            )
        self._pool = self.pool(Traits.of(table), labels, setup.pseudo_labels, setup.seed)

    def predict(self, table: Table) -> Prediction:
        flagged, unsure = np.array(self._pool.judge(Traits.of(table))).T
        return Prediction(flagged, unsure, *np.full((2, table.size), np.nan))

    def raises_alarm(self, prediction: Prediction) -> bool:
        """It tells ageing row by row, and has no notion of an alarm."""
        return False


STRATEGY = DroidEvolver
