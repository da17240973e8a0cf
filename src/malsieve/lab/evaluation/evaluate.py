"""A model's figures on labelled data."""

import logging
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.core.text import listing
from malsieve.lab import checks
from malsieve.lab.data.dataset import UNLABELLED, Dataset, Mask, Period, Strings
from malsieve.lab.data.repeats import find_repeats
from malsieve.lab.evaluation.figures import Detection, Naming, detection, naming
from malsieve.learn.manifest import Manifest
from malsieve.learn.model import Model
from malsieve.learn.table import Table

log = logging.getLogger(__name__)

_BATCH_ROWS = 50_000
_FEWEST_IN_PERIOD = 30


@dataclass(frozen=True)
class Evaluation:
    figures: Detection | Naming
    counted: Mask  # the input rows that the figures are about
    data: Dataset  # those rows
    scores: NDArray[np.float64]  # theirs, as from `Model.score`


def evaluate(
    model: Model,
    data: Dataset,
    since: str | None = None,
    until: str | None = None,
    period: Period | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Counts each labelled file once, where it is of the chosen time and of a type that the model judges."""
    data, warnings = matched_to(model.manifest, data)
    repeats = find_repeats(data)
    data = repeats.distinct
    rows = _rows_that_count(model.manifest, data, data.some_between(since, until), warnings)
    counted = repeats.kept.copy()
    counted[counted] = rows
    data = data.take(rows)

    scores = score_all(model, data.table, progress)
    period = period or _period_for(data)
    if data.size:
        warnings += [
            *checks.leakage(model, data),
            *checks.overlap(model, data),
            *checks.foreign_tokens(model, data),
        ]
    figures: Detection | Naming
    if model.manifest.target == "family":
        figures = naming(model, data, scores, period)
    else:
        figures = detection(model, data, scores, period)
        if data.size:
            warnings += [*checks.mismatched_classes(data)] or checks.mismatched_periods(data, period)
            warnings += checks.malware_share(data)
    if figures.unjudged:
        warnings.append(f"The model could not judge {figures.unjudged:,} rows, which count as not flagged.")
    for warning in warnings:
        log.warning("%s", warning)
    figures.repeated, figures.conflicting, figures.warnings = repeats.dropped, repeats.conflicts, warnings
    return Evaluation(figures, counted, data, scores)


def matched_to(manifest: Manifest, data: Dataset) -> tuple[Dataset, list[str]]:
    """The data with the model's spelling of its columns, and a warning of any that it lacks."""
    ours, theirs = manifest.feature_set, data.feature_set
    if ours and theirs and ours.partition("-")[0] != theirs.partition("-")[0]:  # opcodes-emulated are opcodes
        raise MalsieveError(f"The model reads '{ours}' features, and the data has '{theirs}' features.")
    numbers = data.table.numbers
    by_case = {name.casefold(): column for name, column in numbers.items()}
    known = manifest.columns
    respelt = {name: by_case[name.casefold()] for name in known.numbers if name.casefold() in by_case}
    table = replace(data.table, numbers={**respelt, **numbers})
    missing = known.missing_from(table.columns)
    lack = f"The data lacks {len(missing)} of the model's {len(known.names)} columns: {listing(missing)}."
    if 2 * len(missing) > len(known.names):
        raise MalsieveError(lack)
    return replace(data, table=table), [f"{lack} They count as missing."] if missing else []


def score_all(model: Model, table: Table, progress: Progress = silent) -> NDArray[np.float64]:
    """In batches, which bounds what a method needs beside the table."""
    scores = np.empty((table.size, len(model.manifest.families) or 1))
    for start in range(0, table.size, _BATCH_ROWS):
        progress("Scoring", start, table.size)
        rows = np.arange(start, min(start + _BATCH_ROWS, table.size))
        scores[rows] = model.score(table if len(rows) == table.size else table.take(rows))
    return scores


def of_judged_type(manifest: Manifest, types: Strings | None, size: int) -> Mask:
    if manifest.types is None or types is None:
        return np.ones(size, bool)
    return np.isin(types, [*manifest.types, ""])


def _rows_that_count(manifest: Manifest, data: Dataset, in_time: Mask, warnings: list[str]) -> Mask:
    judged = in_time & of_judged_type(manifest, data.types, data.size)
    types = listing(manifest.types or ())
    if not judged.any():
        raise MalsieveError(f"The model judges files of type {types}, and the data has none.")
    if left_out := (in_time & ~judged).sum():
        warnings.append(f"Leaving out {left_out:,} files: the model judges only type {types}.")
    labelled = judged & (data.in_family() if manifest.target == "family" else data.labels != UNLABELLED)
    if left_out := (judged & ~labelled).sum():
        warnings.append(f"Leaving out {left_out:,} rows that have no {manifest.target}.")
    return labelled


def _period_for(data: Dataset) -> Period:
    """The shortest period that as a rule has enough rows to mean something."""
    if data.date_range() is None:
        return "month"
    lengths: tuple[Period, ...] = ("month", "quarter", "year")
    sizes = {length: [len(rows) for _, rows in data.periods(length)] for length in lengths}
    usable = [length for length in lengths if len(sizes[length]) > 1] or ["month"]
    return next((length for length in usable if np.median(sizes[length]) >= _FEWEST_IN_PERIOD), usable[-1])
