"""Fitting a model's thresholds to the user's own clean software."""

import logging
import math
import tempfile
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.detectors.model_layer import feature_set_of
from malsieve.engine.walk import StrPath
from malsieve.lab.gate import clean_scores, remember_in_set, trusted
from malsieve.lab.wording import percent
from malsieve.learn.manifest import Manifest, Threshold
from malsieve.learn.model import Model
from malsieve.learn.thresholds import LOOSE_RATE, STRICT_RATE, clean_needed, fit_threshold

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Change:
    """One threshold, and the clean files that pass it."""

    before: Threshold | None
    after: Threshold
    flagged_before: list[str]
    flagged_after: list[str]


@dataclass(frozen=True)
class Calibration:
    model: Model
    files: int
    changes: dict[str, Change]  # `strict` and `loose`


def calibrate(
    home: Path,
    name: str,
    model: Model,
    clean: Iterable[StrPath],
    rate: float,
    jobs: int | None = None,
    progress: Progress = silent,
    keep: bool = True,
) -> Calibration:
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
    scores = [score for _, score in scored if not math.isnan(score)]
    if not scores:
        judged = f" It judges: {', '.join(manifest.types)}." if manifest.types else ""
        raise MalsieveError(f"None of the {len(files):,} clean files is one that {name} can score.{judged}")
    if len(scores) < clean_needed(rate):
        log.warning(
            "%s clean files are too few to support a rate of %s, which takes %s. "
            "Thresholds are only raised, to pass none of them.",
            *(f"{len(scores):,}", percent(rate), f"{clean_needed(rate):,}"),
        )

    def passing(threshold: Threshold | None) -> list[str]:
        return [file for file, score in scored if threshold and score > threshold.score]

    fitted = _thresholds(manifest, scores, rate)
    changes = {
        level: Change(before, fitted[level], passing(before), passing(fitted[level]))
        for level, before in (("strict", manifest.strict), ("loose", manifest.loose))
        if level in fitted
    }
    note = f"calibrated for {percent(rate)} false alarms on {len(scores):,} clean files"
    notes = (*(earlier for earlier in manifest.notes if not earlier.startswith("calibrated")), note)
    return Calibration(model.with_manifest(**fitted, notes=notes), len(scores), changes)


def _thresholds(manifest: Manifest, scores: list[float], rate: float) -> dict[str, Threshold]:
    """The threshold that flags is set for `rate`, and the other for its usual rate, on its own side."""
    if manifest.alone == "loose":
        loose = _refitted(manifest.loose, scores, rate)
        if manifest.strict is None:
            return {"loose": loose}
        strict = _refitted(manifest.strict, scores, min(rate, STRICT_RATE))
        return {"strict": strict if strict.score > loose.score else loose, "loose": loose}
    strict = _refitted(manifest.strict, scores, rate)
    loose = _refitted(manifest.loose, scores, max(rate, LOOSE_RATE))
    return {"strict": strict, "loose": loose if loose.score < strict.score else strict}


def _refitted(earlier: Threshold | None, scores: list[float], rate: float) -> Threshold:
    """A few quiet files are no ground for a lower threshold: it would flag much of what they do not show."""
    fitted = fit_threshold(scores, rate)
    is_unfounded = len(scores) < clean_needed(rate)
    return earlier if earlier and is_unfounded and fitted.score <= earlier.score else fitted
