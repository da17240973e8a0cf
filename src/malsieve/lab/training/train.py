"""From a Dataset to a Model whose thresholds were set on rows that it had not seen."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.core.text import listing
from malsieve.features.sets import FEATURE_SETS
from malsieve.lab import checks
from malsieve.lab.data.dataset import CLEAN, MALICIOUS, UNLABELLED, Dataset, Mask
from malsieve.lab.data.feature_sets import judged_types, reproducible
from malsieve.lab.training.certificates import with_telling_certificates
from malsieve.lab.wording import percent
from malsieve.learn import splits
from malsieve.learn.conformal.calibration import REJECTION_BUDGET, HeldOut
from malsieve.learn.conformal.carried import calibrated
from malsieve.learn.manifest import Manifest, Provenance, Target, Threshold
from malsieve.learn.method import Lesson, Method, described_options
from malsieve.learn.methods import METHODS
from malsieve.learn.model import Model
from malsieve.learn.selection import select_features
from malsieve.learn.table import Indices
from malsieve.learn.thresholds import LOOSE_RATE, STRICT_RATE, clean_needed, fit_threshold, unknown_floor
from malsieve.store import compilers

log = logging.getLogger(__name__)

SELECTED = "selected.json"
"""The attachment that lists the selected features, best first."""

_PLENTY = 15  # held-out rows past the loose threshold: with fewer, every row is held out in turn
_POOR_RECALL = 0.5
_FEW_ROWS = 500
_MOST_FOLDS = 10


@dataclass(frozen=True)
class Plan:
    method: str = "trees"
    target: Target = "label"
    options: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    select: int | None = None
    fpr: float | None = None  # for the threshold at which a scan flags
    rejection_budget: float = REJECTION_BUDGET

    @property
    def rate(self) -> float:
        return STRICT_RATE if self.fpr is None else self.fpr

    def checked_method(self) -> type[Method]:
        """Refuses a plan that cannot work, before any long work is spent on it."""
        method = METHODS.require(self.method)
        if self.target not in method.targets:
            raise MalsieveError(f"The method {self.method} needs --target {' or '.join(method.targets)}.")
        if unknown := sorted(set(self.options) - set(method.options)):
            known = described_options(method.options)
            raise MalsieveError(f"The method {self.method} has no option '{unknown[0]}'. It has {known}.")
        if not 0 < self.rate < 1:
            raise MalsieveError("A false-positive rate lies between 0 and 1: 0.001 is 0.1%.")
        if self.target == "family" and self.fpr is not None:
            raise MalsieveError("A model of families flags nothing, so it takes no false-positive rate.")
        return method


class _Fitted(NamedTuple):
    method: Method
    selected: list[str] | None


def train(
    data: Dataset, plan: Plan, progress: Progress = silent, weights: NDArray[np.float64] | None = None
) -> Model:
    """The same data and plan give the same model."""
    method = plan.checked_method()
    types, usable = _usable_rows(data, plan)
    data = reproducible(data.take(usable))
    families, classes = _classes(data, plan, method)
    trainer = _Trainer(data, classes, None if weights is None else weights[usable], plan, progress)
    fitted, held_out = trainer.run()

    columns = data.table.columns
    attachments = checks.record_of(data)
    if fitted.selected is not None:
        attachments[SELECTED] = msgspec.json.encode(fitted.selected)
        numbers = tuple(name for name in columns.numbers if name in fitted.selected)
        columns = msgspec.structs.replace(columns, numbers=numbers)
    manifest = Manifest(
        method=plan.method,
        target=plan.target,
        columns=columns,
        feature_set=data.feature_set,
        feature_version=FEATURE_SETS[data.feature_set].version if data.feature_set else None,
        types=types,
        families=families,
        data=_provenance(data, plan),
    )
    model = Model(manifest, fitted.method, attachments=attachments)
    if plan.target == "family":
        floor = unknown_floor(held_out.scores, classes[held_out.rows])
        model = model.with_manifest(unknown_below=(floor,) * len(families))
    else:
        strict, loose = _thresholds(held_out.scores[:, 0], classes[held_out.rows], plan.rate)
        model = model.with_manifest(strict=strict, loose=loose)
        if strict.recall is not None and strict.recall < _POOR_RECALL and plan.rate <= LOOSE_RATE:
            _explain_poor_recall(data, held_out, strict.recall)
    units = splits.units_of(data.groups, data.size)
    return calibrated(model, data.table, classes, held_out, plan.rejection_budget, plan.seed, units)


def _usable_rows(data: Dataset, plan: Plan) -> tuple[tuple[str, ...] | None, Mask]:
    """The file types that the model may judge, and the rows that it can learn from."""
    if not data.size:
        raise MalsieveError("There are no rows to learn from.")
    usable = data.labels != UNLABELLED if plan.target == "label" else data.in_family()
    if not usable.any():
        folders = "clean/ and malicious/" if plan.target == "label" else "one folder for each family"
        raise MalsieveError(
            f"No row has a {plan.target}. Give a table a '{plan.target}' column, put files under {folders}, "
            "or name a sheet with --labels."
        )
    if not usable.all():
        log.warning("Leaving out %d rows that have no %s.", (~usable).sum(), plan.target)
    types = judged_types(data, usable, for_detection=plan.target == "label")
    if (
        types is not None
        and data.types is not None
        and (strays := usable & ~np.isin(data.types, types)).any()
    ):
        names = listing(sorted(set(data.types[strays])))
        log.warning("Leaving out %d files of types too rare to learn: %s.", strays.sum(), names)
        usable &= ~strays
    return types, usable


def _classes(data: Dataset, plan: Plan, method: type[Method]) -> tuple[tuple[str, ...], Indices]:
    """The families' names, if they are the target, and each row's class."""
    if plan.target == "family" and data.families is not None:
        names, classes = np.unique(data.families, return_inverse=True)
        if len(names) < 2:
            raise MalsieveError(
                f"Telling families apart takes two at least, and the data has only {names[0]}."
            )
        return tuple(names), classes
    if MALICIOUS not in data.labels:
        raise MalsieveError(
            "The data has no malicious rows. To fit thresholds to clean files, use `calibrate`."
        )
    if CLEAN not in data.labels and method.needs_clean:
        raise MalsieveError(
            f"The data has no clean rows, which the method {plan.method} needs. Add some (for files, in a "
            "folder called clean), tell families apart with --target family, or model one with --method hmm."
        )
    return (), data.labels.astype(np.intp)


@dataclass(frozen=True)
class _Trainer:
    data: Dataset
    classes: Indices
    weights: NDArray[np.float64] | None
    plan: Plan
    progress: Progress

    def run(self) -> tuple[_Fitted, HeldOut]:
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

    def _fit(self, rows: Mask, progress: Progress) -> _Fitted:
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
        return _Fitted(METHODS[plan.method].fit(table, lesson), selected)


def _thresholds(scores: NDArray[np.float64], labels: Indices, rate: float) -> tuple[Threshold, Threshold]:
    """Strict and loose."""
    clean, malicious = scores[labels == CLEAN], scores[labels == MALICIOUS]
    if not len(clean):
        log.warning(
            "With no clean files, the false-positive rate is not measured, and the method's own threshold "
            "stands. Measure one with `malsieve calibrate MODEL --clean FOLDER`."
        )
        return (Threshold(0.5, max(rate, LOOSE_RATE)),) * 2
    if judged := np.isfinite(clean).sum():  # rows that it abstains on say nothing about its threshold
        clean = clean[np.isfinite(clean)]
    if judged < clean_needed(rate):
        log.warning(
            "Too few clean files to support a false-positive rate of %s: that takes %d, "
            "and these %d support %s at best.",
            *(percent(rate), clean_needed(rate), judged, percent(1 / max(judged, 1))),
        )
    return fit_threshold(clean, rate, malicious), fit_threshold(clean, max(rate, LOOSE_RATE), malicious)


def _explain_poor_recall(data: Dataset, held_out: HeldOut, recall: float) -> None:
    """One mislabelled file among few can push the threshold past all the malware."""
    ranked = held_out.rows[np.argsort(-held_out.scores[:, 0], kind="stable")]
    highest = ranked[data.labels[ranked] == CLEAN][:3]
    names = data.sha256 if data.paths is None else data.paths
    log.warning(
        "The strict threshold finds only %s of held-out malware. Allow more false positives with --fpr, or "
        "check the labels of the clean files that score highest%s.",
        percent(recall),
        "" if names is None else f": {listing(names[highest].tolist())}",
    )


def _provenance(data: Dataset, plan: Plan) -> Provenance:
    first, last = data.date_range() or (None, None)
    malicious = int(np.sum(data.labels == MALICIOUS))
    return Provenance(data.sources, data.size, malicious, first, last, plan.seed, dict(plan.options))
