"""Rows of features, with what is known about each."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.lab.data.dates import span
from malsieve.learn.table import Indices, Table

log = logging.getLogger(__name__)

CLEAN, MALICIOUS, UNLABELLED = 0, 1, -1
NO_GROUP = -1

Strings = NDArray[np.object_]
Mask = NDArray[np.bool_]
Period = Literal["month", "quarter", "year"]

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_OPTIONAL_COLUMNS = ("families", "dates", "groups", "folds", "sha256", "paths", "types")


@dataclass(frozen=True)
class Dataset:
    """A column is None where the data lacks it. An empty cell is "", NaT or -1."""

    table: Table
    labels: NDArray[np.int8]
    families: Strings | None = None
    dates: NDArray[np.datetime64] | None = None  # first seen, in days
    groups: NDArray[np.intp] | None = None  # near-duplicates share a number, which need not be small
    folds: NDArray[np.intp] | None = None
    sha256: Strings | None = None
    paths: Strings | None = None
    types: Strings | None = None
    feature_set: str | None = None  # None where no feature set makes such rows from a file
    sources: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        return self.table.size

    def take(self, rows: Indices | Mask) -> "Dataset":
        """The rows with these numbers, or those where a mask is true."""
        if rows.dtype == bool and rows.all():
            return self
        chosen = np.arange(self.size)[rows]
        columns: dict[str, Any] = {
            name: column[chosen] for name in _OPTIONAL_COLUMNS if (column := getattr(self, name)) is not None
        }
        return replace(self, table=self.table.take(chosen), labels=self.labels[chosen], **columns)

    def in_family(self) -> Mask:
        return np.zeros(self.size, bool) if self.families is None else np.asarray(self.families != "")

    def between(self, since: str | None = None, until: str | None = None) -> Mask:
        """Which rows were first seen in this time. Both ends count, and `2012-12` covers the month."""
        within = np.ones(self.size, bool)
        if since is not None:
            within &= self._dates() >= span(since)[0]
        if until is not None:
            within &= self._dates() <= span(until)[1]
        return within

    def some_between(self, since: str | None = None, until: str | None = None) -> Mask:
        """As `between`, for a time that the user asked for and that must have rows."""
        within = self.between(since, until)
        if self.size and not within.any():
            first, last = self.date_range() or ("?", "?")
            raise MalsieveError(f"No row is of that time: the data runs from {first} to {last}.")
        if (since or until) and (undated := np.isnat(self._dates()).sum()):
            log.warning("Leaving out %d rows that have no date.", undated)
        return within

    def until(self, period: str) -> "Dataset":
        return self.take(self.between(until=period))

    def since(self, period: str) -> "Dataset":
        return self.take(self.between(since=period))

    def periods(self, length: Period = "month") -> Iterator[tuple[str, Indices]]:
        """The name and the rows of each period that has any, oldest first."""
        dated = np.flatnonzero(~np.isnat(self._dates()))
        months = self._dates()[dated].astype("datetime64[M]").astype(np.int64)
        starts = months - months % MONTHS_IN[length]
        for start in np.unique(starts).tolist():
            year, month = 1970 + start // 12, start % 12
            name = {
                "month": f"{year}-{month + 1:02}",
                "quarter": f"{year}-Q{month // 3 + 1}",
                "year": f"{year}",
            }
            yield name[length], dated[starts == start]

    def date_range(self) -> tuple[str, str] | None:
        if self.dates is None or np.isnat(self.dates).all():
            return None
        return str(np.nanmin(self.dates)), str(np.nanmax(self.dates))

    def _dates(self) -> NDArray[np.datetime64]:
        if self.dates is None:
            raise MalsieveError("The data has no dates. Add a 'date' column: when each file was first seen.")
        return self.dates
