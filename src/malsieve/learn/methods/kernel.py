"""A support vector machine over the likeness of rows. `adapt` uses it as the correction to any model."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from malsieve.learn.likeness.index import LikenessIndex
from malsieve.learn.likeness.kernel_machine import NARROW, WIDE, KernelMachine
from malsieve.learn.likeness.traits import Traits, trait_names
from malsieve.learn.matrix import rows_of
from malsieve.learn.method import Contribution, Lesson, Method
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Table

LOG_ODDS_PER_MARGIN = 7
_FILE = "kernel.safetensors"
_LEAST_SHARE = 0.2
_HIGHEST_POWER = 64


@dataclass(frozen=True)
class Kernel(Method):
    """It keeps the hashed traits of the rows that hold up its boundary. A row unlike them all scores 0.5."""

    rows: Traits
    weights: NDArray[np.float64]  # log-odds, for a row that is identical
    power: int

    targets: ClassVar = frozenset({"label"})

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        lesson.progress("Fitting the machine", 0, None)
        order = np.random.default_rng(lesson.seed).permutation(table.size)
        offsets = np.zeros(table.size) if lesson.offsets is None else np.nan_to_num(lesson.offsets)
        priors = offsets / LOG_ODDS_PER_MARGIN
        # With nothing to pull the other way, the faint pulls on unrelated rows would add up, and a user who
        # labels only false alarms would lose detection everywhere.
        is_one_sided = np.bincount(lesson.classes, minlength=2).min() < _LEAST_SHARE * table.size
        machine = KernelMachine(lesson.seed, NARROW if is_one_sided and lesson.offsets is not None else WIDE)
        machine.learn(Traits.of(table.take(order)), lesson.classes[order], priors[order])
        rows, weights = machine.support()
        return cls(rows, weights * LOG_ODDS_PER_MARGIN, machine.power or 1)

    @cached_property
    def _index(self) -> LikenessIndex:
        return LikenessIndex(self.rows)

    def score(self, table: Table) -> NDArray[np.float64]:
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
        arrays: dict[str, Any] = {**vars(self.rows), "weights": self.weights, "power": np.array([self.power])}
        (folder / _FILE).write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / _FILE)
        rows, power = Traits(arrays["ids"], arrays["offsets"]), int(arrays["power"].item())
        is_whole = rows.offsets[0] == 0 and rows.offsets[-1] == len(rows.ids) and (rows.sizes >= 0).all()
        if not (is_whole and arrays["weights"].shape == (len(rows),) and 0 < power <= _HIGHEST_POWER):
            raise ValueError("its rows do not fit their weights")
        return cls(rows, arrays["weights"], power)


METHOD = Kernel
