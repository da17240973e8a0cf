"""From a Dataset to a Model whose thresholds were set on rows that it had not seen."""

import logging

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
from malsieve.lab.training.fitter import Fitter
from malsieve.lab.training.plan import Plan
from malsieve.lab.wording import percent
from malsieve.learn import splits
from malsieve.learn.conformal.calibration import HeldOut
from malsieve.learn.conformal.carried import calibrated
from malsieve.learn.manifest import Manifest, Provenance, Threshold
from malsieve.learn.method import Method
from malsieve.learn.model import Model
from malsieve.learn.table import Indices
from malsieve.learn.thresholds import LOOSE_RATE, clean_needed, fit_threshold, unknown_floor

log = logging.getLogger(__name__)

SELECTED = "selected.json"
"""The attachment that lists the selected features, best first."""

_POOR_RECALL = 0.5


def train(
    data: Dataset, plan: Plan, progress: Progress = silent, weights: NDArray[np.float64] | None = None
) -> Model:
    """The same data and plan give the same model."""
    method = plan.checked_method()
    types, usable = _usable_rows(data, plan)
    data = reproducible(data.take(usable))
    families, classes = _classes(data, plan, method)
    fitter = Fitter(data, classes, None if weights is None else weights[usable], plan, progress)
    fitted, held_out = fitter.run()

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
