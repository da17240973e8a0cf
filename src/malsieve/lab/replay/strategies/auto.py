"""A model trained once, and a kernel machine that learns from each label what to add to it.

Unlike `live`, it lets the machine learn the training rows too, and so can lean less on the ageing model.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.lab.replay.strategies.frozen import Frozen
from malsieve.lab.replay.strategy import Prediction, Setup
from malsieve.learn.likeness.kernel_machine import KernelMachine
from malsieve.learn.likeness.queries import REPEAT_DISCOUNT, choose_queries, doubt
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.odds import logit
from malsieve.learn.table import Indices, Table


class Prior(NamedTuple):
    """The margin that a row has before the machine corrects it."""

    trust: float  # for each unit of the model's log-odds
    leaning: float

    def of(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.trust * np.nan_to_num(logit(scores[:, 0])) + self.leaning


FOR_WORDS = Prior(0.05, -0.5)
FOR_NUMBERS = Prior(0.25, 0)  # the machine sees only the rough size of a number, so the model knows more
_FEWEST_DISTINCT = 100  # rows of each class; with fewer, their copies are kept to fit on


class Auto(Frozen):
    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        kinds = Traits.of(table).fingerprints() + labels.astype(np.uint64)
        distinct = np.sort(np.unique(kinds, return_index=True)[1])
        if np.bincount(labels[distinct]).min() >= _FEWEST_DISTINCT:
            table, labels = table.take(distinct), labels[distinct]
        super().__init__(table, labels, setup)
        self._prior = FOR_NUMBERS if table.numbers or table.vector is not None else FOR_WORDS
        self._machine = KernelMachine(setup.seed)
        self._answers: Counter[int] = Counter()  # by fingerprint: malicious ones less clean ones
        self._take_in(table, labels)

    def predict(self, table: Table) -> Prediction:
        traits = Traits.of(table)
        _, firsts, copies = np.unique(traits.fingerprints(), return_index=True, return_inverse=True)
        distinct = table.take(firsts)
        scores = self._method.score(distinct)
        margins = self._prior.of(scores) + self._machine.corrections(traits.take(firsts))
        found = self._calibration.assess(distinct, scores, (margins > 0).astype(np.intp))
        return Prediction(margins > 0, found.unsure, found.credibility, margins).take(copies)

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        traits = Traits.of(table)
        answered = np.abs([self._answers[each] for each in traits.fingerprints().tolist()])
        queries = choose_queries(traits, doubt(prediction.figures) * REPEAT_DISCOUNT**answered, budget)
        return np.array([query.row for query in queries], np.intp)

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:
        self._take_in(table, labels)
        self._calibration = self._calibration.familiar_with(table, labels)

    def _take_in(self, table: Table, labels: Indices) -> None:
        traits = Traits.of(table)
        self._machine.learn(traits, labels, self._prior.of(self._method.score(table)))
        for fingerprint, label in zip(traits.fingerprints().tolist(), labels.tolist(), strict=True):
            self._answers[fingerprint] += 2 * label - 1


STRATEGY = Auto
