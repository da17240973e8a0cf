"""A support vector machine over the likeness of rows. `adapt` uses it as the correction to any model."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from safetensors.numpy import load_file

from malsieve.learn.likeness.index import LikenessIndex
from malsieve.learn.likeness.kernel_machine import KernelMachine, narrow_power
from malsieve.learn.likeness.traits import Traits, trait_names
from malsieve.learn.matrix import rows_of
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Floats, Table
from malsieve.learn.tensors import pack

LOG_ODDS_PER_MARGIN = 7
_FILE = "kernel.safetensors"
_MOST_NET_PULL = 0.6  # of all the pull, which is four fifths of it one way
_FEWEST_EACH_WAY = 30
_HIGHEST_POWER = 64


@dataclass(frozen=True)
class Kernel(Method):
    """It keeps the hashed traits of the rows that hold up its boundary. A row unlike them all scores 0.5."""

    rows: Traits
    weights: Floats  # log-odds, for a row that is identical
    power: int

    targets: ClassVar = frozenset({"label"})

    @classmethod
    def fit(cls, table: Table, lesson: Lesson, unlabelled: Table | None = None) -> Self:
        """`unlabelled` shows a correction what strangers to the labelled rows look like."""
        lesson.progress("Fitting the machine", 0, None)
        order = np.random.default_rng(lesson.seed).permutation(table.size)
        offsets = np.zeros(table.size) if lesson.offsets is None else np.nan_to_num(lesson.offsets)
        traits, labels = Traits.of(table.take(order)), lesson.classes[order]
        priors = offsets[order] / LOG_ODDS_PER_MARGIN
        machine = KernelMachine(lesson.seed)
        machine.learn(traits, labels, priors)
        if lesson.offsets is not None and not _hold_each_other(machine.support()[1]):
            groups = [traits.take(np.flatnonzero(labels == label)) for label in (0, 1)]
            machine = KernelMachine(lesson.seed, narrow_power([*groups, Traits.of(unlabelled or Table(0))]))
            machine.learn(traits, labels, priors)
        rows, pulls = machine.support()
        return cls(rows, pulls * LOG_ODDS_PER_MARGIN, machine.power or 1)

    @cached_property
    def _index(self) -> LikenessIndex:
        return LikenessIndex(self.rows)

    def score(self, table: Table) -> Floats:
        sums = [
            self._index.weighted_sums(block, self.weights, self.power) for block in Traits.blocks_of(table)
        ]
        return sigmoid(np.concatenate(sums))[:, None]

    def explain(self, table: Table) -> list[Contribution]:
        """Each kept row's pull is shared equally among the traits that it has in common with this one."""
        first = table.take(np.array([0]))
        traits, names = Traits.of(first), trait_names(first)
        pulls = self._index.likeness(traits, self.power)[0] * self.weights
        is_shared = np.isin(self.rows.ids, traits.ids)
        holders = rows_of(self.rows.offsets)[is_shared]
        shares = pulls[holders] / np.bincount(holders)[holders]
        by_trait = np.bincount(np.searchsorted(traits.ids, self.rows.ids[is_shared]), shares, len(traits.ids))
        weights: dict[str, float] = defaultdict(float)
        for trait, weight in zip(traits.ids.tolist(), by_trait.tolist(), strict=True):
            weights[names[trait]] += weight
        moved = (Contribution(name, weight) for name, weight in weights.items() if weight)
        return sorted(moved, key=lambda each: -abs(each.weight))

    def save(self, folder: Path) -> None:
        arrays = {**vars(self.rows), "weights": self.weights, "power": np.array([self.power])}
        (folder / _FILE).write_bytes(pack(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / _FILE)
        rows, power = Traits(arrays["ids"], arrays["offsets"]), int(arrays["power"].item())
        is_whole = rows.offsets[0] == 0 and rows.offsets[-1] == len(rows.ids) and (rows.sizes >= 0).all()
        if not (is_whole and arrays["weights"].shape == (len(rows),) and 0 < power <= _HIGHEST_POWER):
            raise ValueError("its rows do not fit their weights")
        return cls(rows, arrays["weights"], power)


def _hold_each_other(pulls: Floats) -> bool:
    """If not, the faint pulls on unrelated rows add up, and move every score one way.

    It is pulls that count and not labels: a label that the model already agrees with holds nothing back.
    """
    fewest = min((pulls > 0).sum(), (pulls < 0).sum())
    return bool(fewest >= _FEWEST_EACH_WAY and abs(pulls.sum()) <= _MOST_NET_PULL * np.abs(pulls).sum())


METHOD = Kernel
