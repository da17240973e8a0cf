"""A model, and a kernel machine that learns from each label what to add to it.

Unlike `live`, it lets the machine learn the training rows too, and so can lean less on the ageing model.
Traits tell all about a row of tokens, and there the model is trained once. Of any other row they are only a
sketch, so the model counts for more, and is trained again as labels come.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from malsieve.lab.replay.strategies.frozen import Frozen
from malsieve.lab.replay.strategy import Prediction, Setup
from malsieve.learn.likeness.kernel_machine import KernelMachine
from malsieve.learn.likeness.queries import REPEAT_DISCOUNT, choose_queries, doubt
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.manifest import Columns
from malsieve.learn.odds import logit
from malsieve.learn.table import Floats, Indices, Table, joined


class Prior(NamedTuple):
    """The margin that a row has before the machine corrects it."""

    trust: float  # for each unit of the model's log-odds
    leaning: float

    def of(self, scores: Floats) -> Floats:
        return self.trust * np.nan_to_num(logit(scores[:, 0])) + self.leaning


FOR_TOKENS, FOR_OTHERS = Prior(0.05, -0.5), Prior(0.25, 0)
_FEWEST_DISTINCT = 100  # rows of each class; with fewer, their copies are kept to fit on
_GROWTH = 1.02  # of the labelled rows between two fits, so that a long history is seldom fitted again


class Auto(Frozen):
    def __init__(self, table: Table, labels: Indices, setup: Setup) -> None:
        self._only_tokens = table.columns == Columns(tokens=True)
        if self._only_tokens:
            table, labels = _without_copies(table, labels)
        super().__init__(table, labels, setup)
        self._table, self._labels, self._setup, self._fitted_rows = table, labels, setup, table.size
        self._prior = FOR_TOKENS if self._only_tokens else FOR_OTHERS
        self._machine = KernelMachine(setup.seed)
        self._answers: Counter[int] = Counter()  # by fingerprint: malicious ones less clean ones
        self._take_in(table, labels)

    def predict(self, table: Table) -> Prediction:
        traits = Traits.of(table)
        kinds = traits.fingerprints() if self._only_tokens else np.arange(table.size, dtype=np.uint64)
        _, firsts, copies = np.unique(kinds, return_index=True, return_inverse=True)
        distinct = table.take(firsts)
        scores = self._method.score(distinct)
        margins = self._prior.of(scores) + self._machine.corrections(traits.take(firsts))
        found = self._calibration.assess(distinct, scores, (margins > 0).astype(np.intp))
        return Prediction(margins > 0, found.unsure, found.credibility, margins).take(copies)

    def choose(self, table: Table, prediction: Prediction, budget: int) -> Indices:
        traits, worth = Traits.of(table), doubt(prediction.figures)
        answered = np.abs([self._answers[each] for each in traits.fingerprints().tolist()])
        rows = [query.row for query in choose_queries(traits, worth * REPEAT_DISCOUNT**answered, budget)]
        if not self._only_tokens:  # rows with the same sketch can still differ to the model
            rows = list(dict.fromkeys([*rows, *np.argsort(-worth, kind="stable").tolist()]))[:budget]
        return np.array(rows, np.intp)

    def learn(self, table: Table, prediction: Prediction, labels: Indices) -> None:
        self._take_in(table, labels)
        self._calibration = self._calibration.familiar_with(table, labels)
        if not self._only_tokens:
            self._train_again(table, labels)

    def _take_in(self, table: Table, labels: Indices) -> None:
        traits = Traits.of(table)
        self._machine.learn(traits, labels, self._prior.of(self._method.score(table)))
        for fingerprint, label in zip(traits.fingerprints().tolist(), labels.tolist(), strict=True):
            self._answers[fingerprint] += 2 * label - 1

    def _train_again(self, table: Table, labels: Indices) -> None:
        self._table, self._labels = joined([self._table, table]), np.concatenate([self._labels, labels])
        if self._table.size >= _GROWTH * self._fitted_rows:
            self._method, self._fitted_rows = self._setup.fit(self._table, self._labels), self._table.size


def _without_copies(table: Table, labels: Indices) -> tuple[Table, Indices]:
    kinds = Traits.of(table).fingerprints() + labels.astype(np.uint64)
    distinct = np.sort(np.unique(kinds, return_index=True)[1])
    if np.bincount(labels[distinct]).min() < _FEWEST_DISTINCT:
        return table, labels
    return table.take(distinct), labels[distinct]


STRATEGY = Auto
