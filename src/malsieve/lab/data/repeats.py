"""Rows that are the same file. Counted twice, it would weigh double, or sit on both sides of a test."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from malsieve.core.text import listing
from malsieve.lab.data.dataset import UNLABELLED, Dataset, Mask
from malsieve.learn.table import Indices

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Repeats:
    distinct: Dataset
    kept: Mask  # which of the original rows it has
    dropped: int = 0  # repeats of a row that was kept
    conflicts: tuple[str, ...] = ()  # hashes labelled both clean and malicious, of which no row was kept


def find_repeats(data: Dataset) -> Repeats:
    """Keeps one row for each hash: a labelled one, and of those the first seen."""
    kept = np.ones(data.size, bool)
    if data.sha256 is None:
        return Repeats(data, kept)
    rows_of = defaultdict(list)
    for row in _by_preference(data).tolist():
        rows_of[data.sha256[row]].append(row)
    dropped, conflicts, disputed = 0, {}, {}
    for sha256, rows in rows_of.items():
        if len(rows) == 1 or not sha256:
            continue
        kept[rows] = False
        name = sha256 if data.paths is None else " = ".join(dict.fromkeys(data.paths[rows[:3]]))
        if len(set(data.labels[rows].tolist()) - {UNLABELLED}) > 1:
            conflicts[sha256] = name
            continue
        kept[rows[0]] = True
        dropped += len(rows) - 1
        if data.families is not None and len(set(data.families[rows]) - {""}) > 1:
            disputed[rows[0]] = name
    if dropped:
        log.warning("Dropped %d rows with repeated hashes.", dropped)
    if conflicts:
        log.warning(
            "Dropped %d files with conflicting labels: %s.", len(conflicts), listing([*conflicts.values()])
        )
    if disputed and data.families is not None:
        log.warning(
            "Ignoring the conflicting families of %d files: %s.", len(disputed), listing([*disputed.values()])
        )
        data = replace(data, families=np.where(np.isin(np.arange(data.size), [*disputed]), "", data.families))
    return Repeats(data.take(kept), kept, dropped, tuple(conflicts))


def _by_preference(data: Dataset) -> Indices:
    dates = np.zeros(data.size) if data.dates is None else data.dates
    return np.lexsort((dates, data.labels == UNLABELLED))
