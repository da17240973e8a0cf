"""Fitting a method so that some rows, or all in turn, are scored by a fit that never saw them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress
from malsieve.lab.data.dataset import CLEAN, Dataset, Mask
from malsieve.lab.training.certificates import with_telling_certificates
from malsieve.lab.training.plan import Plan
from malsieve.learn import splits
from malsieve.learn.conformal.calibration import HeldOut
from malsieve.learn.method import Lesson, Method
from malsieve.learn.methods import METHODS
from malsieve.learn.selection import select_features
from malsieve.learn.table import Indices
from malsieve.learn.thresholds import LOOSE_RATE, clean_needed
from malsieve.store import compilers

_PLENTY = 15  # held-out rows past the loose threshold: with fewer, every row is held out in turn
_FEW_ROWS = 500
_MOST_FOLDS = 10


class Fitted(NamedTuple):
    method: Method
    selected: list[str] | None


@dataclass(frozen=True)
class Fitter:
    data: Dataset
    classes: Indices
    weights: NDArray[np.float64] | None
    plan: Plan
    progress: Progress

    def run(self) -> tuple[Fitted, HeldOut]:
        """Plenty of data takes one fit, which is both measured and kept. Less takes one for each fold too."""
        units = splits.units_of(self.data.groups, self.data.size)
        everything = np.ones(self.data.size, bool)
        has_own_floor = self.plan.target == "family" and METHODS[self.plan.method].knows_unknown
        if has_own_floor or len(np.unique(self.classes)) == 1:
            return self._fit(everything, self.progress), self._nothing_held()
        # A threshold needs clean rows. The newest malware is worth more to the fit, so less is held out.
        measuring = everything if self.plan.target == "family" else self.classes == CLEAN
        chances = np.where(measuring, 1 / 2, 1 / 8)
        held = splits.newest_sample(self.classes, units, self.data.dates, chances, self.plan.seed)
        rate = self.plan.rate
        if (held & measuring).sum() >= max(_PLENTY / max(rate, LOOSE_RATE), clean_needed(rate)):
            fitted = self._fit(~held, self.progress)
            return fitted, HeldOut(np.flatnonzero(held), fitted.method.score(self.data.take(held).table))
        return self._fit(everything, self.progress), self._cross_fitted(self._folds(units))

    def _folds(self, units: Indices) -> Indices:
        given = self.data.folds
        if given is not None and 2 <= len(np.unique(given)) <= _MOST_FOLDS:
            by_unit = np.empty(units.max() + 1, np.intp)
            by_unit[units] = given
            return by_unit[units]
        count = 5 if self.data.size < _FEW_ROWS else 3
        return splits.folds(self.classes, units, self.data.dates, count, self.plan.seed)

    def _cross_fitted(self, folds: Indices) -> HeldOut:
        parts = [self._nothing_held()]
        for number, fold in enumerate(names := np.unique(folds), 1):
            held = folds == fold
            seen = np.unique(self.classes[~held])
            if len(seen) < 2:
                continue
            title = f"Fold {number} of {len(names)}"
            fitted = self._fit(~held, lambda stage, *steps: self.progress(f"{title}: {stage}", *steps))  # noqa: B023
            scores = fitted.method.score(self.data.take(held).table)
            if self.plan.target == "family":  # a family that this fit never saw scores 0
                scores = scores @ np.eye(self.classes.max() + 1)[seen]
            parts.append(HeldOut(np.flatnonzero(held), scores))
        held_out = HeldOut(*map(np.concatenate, zip(*parts, strict=True)))
        if self.plan.target == "label" and CLEAN not in self.classes[held_out.rows]:
            raise MalsieveError(
                "There is too little to set a threshold on: it takes two files or groups of each class."
            )
        return held_out

    def _nothing_held(self) -> HeldOut:
        outputs = 1 if self.plan.target == "label" else self.classes.max() + 1
        return HeldOut(np.empty(0, np.intp), np.empty((0, outputs)))

    def _fit(self, rows: Mask, progress: Progress) -> Fitted:
        """Features are chosen inside each fit, or held-out rows would have had a say."""
        data, classes, plan = self.data.take(rows), self.classes[rows], self.plan
        table, selected = data.table, None
        if plan.target == "family":
            classes = np.unique(classes, return_inverse=True)[1]
        else:
            table = with_telling_certificates(table, classes)
        if plan.select is not None:
            progress("Selecting features", 0, None)
            selected = select_features(table, classes, plan.select, plan.seed)
            if not selected:
                raise MalsieveError("No feature tells the classes apart, so there is none to select.")
        lesson = Lesson(
            classes,
            plan.target,
            weights=None if self.weights is None else self.weights[rows],
            families=None if data.families is None else data.families.tolist(),
            groups=None if data.groups is None else splits.units_of(data.groups, data.size),
            features=selected,
            background=compilers.FOLDER,
            options=plan.options,
            seed=plan.seed,
            progress=progress,
        )
        return Fitted(METHODS[plan.method].fit(table, lesson), selected)
