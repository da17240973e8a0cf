"""Which rows to hold out. Each class is split alike, a group is never parted, and time is kept in blocks."""

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.table import Indices


def units_of(groups: Indices | None, size: int) -> Indices:
    """Groups numbered from 0. A row in none, marked by a negative number, is a group of its own."""
    if groups is None:
        return np.arange(size)
    return np.unique(np.where(groups < 0, -1 - np.arange(size), groups), return_inverse=True)[1]


def folds(
    classes: Indices, units: Indices, dates: NDArray[np.datetime64] | None, count: int, seed: int
) -> Indices:
    """Each row's fold. With dates, a fold is a stretch of time, so no row is judged by its neighbours."""
    return (_places(classes, units, dates, np.random.default_rng(seed)) * count).astype(np.intp)


def newest_sample(
    classes: Indices,
    units: Indices,
    dates: NDArray[np.datetime64] | None,
    chances: NDArray[np.float64],
    seed: int,
) -> NDArray[np.bool_]:
    """Each row of a class's newest fifth, with its chance. A model learns the present from the rest."""
    random = np.random.default_rng(seed)
    newest = _places(classes, units, dates, random) >= 0.8
    unit_chances = np.ones(units.max() + 1)
    np.minimum.at(unit_chances, units, chances)
    held: NDArray[np.bool_] = newest & (random.random(len(unit_chances)) < unit_chances)[units]
    sole_sources = units[~np.isin(classes, classes[~held])]
    return held & ~np.isin(units, sole_sources)


def _places(
    classes: Indices, units: Indices, dates: NDArray[np.datetime64] | None, random: np.random.Generator
) -> NDArray[np.float64]:
    """For each row, how far through its class its group comes, from 0 to 1: by date, and else by chance."""
    sizes = np.bincount(units)
    unit_classes, last_seen = np.zeros(len(sizes), np.intp), np.zeros(len(sizes), np.int64)
    np.maximum.at(unit_classes, units, classes)
    if dates is not None:
        np.maximum.at(last_seen, units, dates.astype(np.int64))  # NaT is the least
    order = np.lexsort((random.random(len(sizes)), last_seen, unit_classes))
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    totals = np.bincount(unit_classes, sizes)
    class_starts = np.cumsum(totals) - totals
    places: NDArray[np.float64] = (middles - class_starts[unit_classes]) / totals[unit_classes]
    return places[units]
