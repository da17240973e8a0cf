"""How a sequence model fares as its inputs are disturbed.

It changes lists of mnemonics in memory. They have no operands and are never written out, so nothing here
can yield a program.
"""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.mnemonics import spell
from malsieve.core.progress import Progress, silent
from malsieve.lab.data.dataset import CLEAN, Dataset
from malsieve.lab.evaluation.figures import Robustness
from malsieve.learn.conformal.carried import named_families
from malsieve.learn.hmm.rows import as_sequences
from malsieve.learn.model import Model
from malsieve.learn.table import Ragged

log = logging.getLogger(__name__)

SHARES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)

_FILLER = ("mov", "xchg", "lea", "push", "pop", "add", "sub", "or", "and", "jmp")
_STAND_INS = {
    "mov": "lea", "lea": "mov", "add": "sub", "sub": "add", "inc": "add", "dec": "sub", "xor": "sub",
    "test": "or", "cmp": "sub", "shl": "add", "not": "xor", "push": "mov", "pop": "mov",
    "je": "jne", "jne": "je",
}  # fmt: skip

Row = NDArray[np.int32]


class Perturber:
    """Each method takes a row and a share of its length, and gives a new row in `vocabulary`."""

    def __init__(self, rows: Ragged, clean: Row, random: np.random.Generator) -> None:
        self.vocabulary = list(dict.fromkeys([*rows.vocabulary, *_FILLER, *_STAND_INS.values()]))
        numbers = {word: number for number, word in enumerate(self.vocabulary)}
        self._filler = np.array([numbers[word] for word in _FILLER], np.int32)
        self._stand_ins = np.array(
            [numbers[_STAND_INS.get(spell(word), word)] for word in self.vocabulary], np.int32
        )
        self._clean, self._random = clean, random

    def insertion(self, row: Row, share: float) -> Row:
        count = round(share * len(row))
        return np.insert(
            row, self._random.integers(len(row) + 1, size=count), self._random.choice(self._filler, count)
        )

    def substitution(self, row: Row, share: float) -> Row:
        """Of the opcodes that have a stand-in."""
        return np.where(self._random.random(len(row)) < share, self._stand_ins[row], row)

    def transposition(self, row: Row, share: float) -> Row:
        firsts = 2 * np.flatnonzero(self._random.random(len(row) // 2) < share)
        swapped = row.copy()
        swapped[firsts], swapped[firsts + 1] = row[firsts + 1], row[firsts]
        return swapped

    def padding(self, row: Row, share: float) -> Row:
        places = self._random.integers(len(self._clean)) + np.arange(round(share * len(row)))
        return np.append(row, self._clean.take(places, mode="wrap"))


def robustness(model: Model, data: Dataset, progress: Progress = silent) -> list[Robustness]:
    """Disturbs the malicious rows, or for a model of families all rows. Padding comes from the clean ones."""
    if data.table.sequence is None or not model.manifest.columns.sequence:
        raise MalsieveError("--perturb needs a model and data of ordered tokens, such as the set `opcodes`.")
    clean = data.table.sequence.take(np.flatnonzero(data.labels == CLEAN)).ids
    perturber = Perturber(data.table.sequence, clean, np.random.default_rng(0))
    kinds: list[Callable[[Row, float], Row]] = [
        perturber.insertion,
        perturber.substitution,
        perturber.transposition,
    ]
    if len(clean):
        kinds.append(perturber.padding)
    else:
        log.warning("Padding is not measured: the data has no clean rows to take code from.")
    rows = as_sequences(data.table.sequence)
    if model.manifest.target == "label":
        rows, data = rows.take(data.labels != CLEAN), data.take(data.labels != CLEAN)
    if not data.size:
        raise MalsieveError("--perturb needs malicious rows.")

    def measure(perturb: Callable[[Row, float], Row], share: float) -> float:
        progress(f"Measuring {perturb.__name__}", SHARES.index(share), len(SHARES))
        changed = [perturb(row, share) for row in rows]
        sequence = Ragged(perturber.vocabulary, np.hstack(changed), np.cumsum([0, *map(len, changed)]))
        return _share_right(model, replace(data, table=replace(data.table, sequence=sequence)))

    untouched = _share_right(model, data)
    return [
        Robustness(kind.__name__, SHARES, [untouched, *(measure(kind, s) for s in SHARES[1:])])
        for kind in kinds
    ]


def _share_right(model: Model, data: Dataset) -> float:
    scores = model.score(data.table)
    if model.manifest.target == "label" or data.families is None:
        return float(model.flags(scores).mean())
    answers = zip(named_families(model, data.table, scores), data.families, strict=True)
    return float(np.mean([answer.casefold() == family.casefold() for answer, family in answers]))
