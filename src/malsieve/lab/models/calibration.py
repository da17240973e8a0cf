"""Fitting a model's thresholds to the user's own clean software."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import compress
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.detectors.model_layer import feature_set_of
from malsieve.engine.walk import StrPath
from malsieve.lab.checks import was_trained_on
from malsieve.lab.models.clean_collection import clean_scores, remember_in_set, trusted
from malsieve.lab.wording import percent
from malsieve.learn.manifest import Manifest, Threshold
from malsieve.learn.model import Model
from malsieve.learn.thresholds import LOOSE_RATE, STRICT_RATE, clean_needed, fit_threshold

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ThresholdChange:
    """One threshold, and the clean files that pass it."""

    before: Threshold | None
    after: Threshold
    flagged_before: list[str]
    flagged_after: list[str]


@dataclass(frozen=True)
class Refit:
    model: Model
    files: int
    changes: dict[str, ThresholdChange]  # `strict` and `loose`


def calibrate(
    home: Path,
    name: str,
    model: Model,
    clean: Iterable[StrPath],
    rate: float,
    jobs: int | None = None,
    progress: Progress = silent,
    keep: bool = True,
) -> Refit:
    """Set the threshold at which the model flags for `rate`. With `keep`, the files join the collection."""
    manifest = model.manifest
    if manifest.target == "family":
        raise MalsieveError(f"{name} names families and flags nothing, so it has no threshold to set.")
    feature_set_of(name, manifest)
    with nullcontext(home) if keep else tempfile.TemporaryDirectory() as place:
        collection = Path(place)
        files = trusted(home, remember_in_set(collection, clean, str(manifest.feature_set), jobs, progress))
        by_hash = clean_scores(collection, name, model, files)
    scored = [(file.name, by_hash[file.sha256]) for file in files if file.sha256 in by_hash]
    judged = {sha256: score for sha256, score in by_hash.items() if not math.isnan(score)}
    scores = list(judged.values())
    if not scores:
        hint = f" It judges: {', '.join(manifest.types)}." if manifest.types else ""
        raise MalsieveError(f"None of the {len(files):,} clean files is one that {name} can score.{hint}")
    unseen = list(compress(scores, ~was_trained_on(model, judged)))
    if learnt := len(scores) - len(unseen):
        log.warning("%s was trained on %d of these files, so they cannot lower a threshold.", name, learnt)
    if len(unseen) < clean_needed(rate):
        log.warning(
            "%s files are too few to support a rate of %s, which takes %s. Thresholds are only raised.",
            *(f"{len(unseen):,} {'other' if learnt else 'clean'}", percent(rate), f"{clean_needed(rate):,}"),
        )

    def passing(threshold: Threshold | None) -> list[str]:
        return [file for file, score in scored if threshold and score > threshold.score]

    fitted = _thresholds(manifest, partial(_refitted, scores, unseen), rate)
    changes = {
        level: ThresholdChange(before, fitted[level], passing(before), passing(fitted[level]))
        for level, before in (("strict", manifest.strict), ("loose", manifest.loose))
        if level in fitted
    }
    note = f"calibrated for {percent(rate)} false alarms on {len(scores):,} clean files"
    notes = (*(earlier for earlier in manifest.notes if not earlier.startswith("calibrated")), note)
    return Refit(model.with_manifest(**fitted, notes=notes), len(scores), changes)


def _thresholds(
    manifest: Manifest, refit: Callable[[Threshold | None, float], Threshold], rate: float
) -> dict[str, Threshold]:
    """The threshold that flags is set for `rate`, and the other for its usual rate, on its own side."""
    if manifest.alone == "loose":
        loose = refit(manifest.loose, rate)
        if manifest.strict is None:
            return {"loose": loose}
        strict = refit(manifest.strict, min(rate, STRICT_RATE))
        return {"strict": strict if strict.score > loose.score else loose, "loose": loose}
    strict, loose = refit(manifest.strict, rate), refit(manifest.loose, max(rate, LOOSE_RATE))
    return {"strict": strict, "loose": loose if loose.score < strict.score else strict}


def _refitted(scores: list[float], unseen: list[float], earlier: Threshold | None, rate: float) -> Threshold:
    """Any files may raise a threshold, but only enough unseen ones may lower it.

    A few quiet files say little of the rest, and a model scores its own training files far lower than others.
    """
    floor = fit_threshold(unseen, rate) if len(unseen) >= clean_needed(rate) else earlier
    fitted = fit_threshold(scores, rate)
    return floor if floor and fitted.score <= floor.score else fitted
