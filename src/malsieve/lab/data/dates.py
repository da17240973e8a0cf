"""Dates as people and programs spell them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np

from malsieve.core.errors import MalsieveError

_PLAIN = ("%Y %m %d", "%Y %m", "%m %Y")
_NAMED = ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y", "%Y %b %d")
_UNAMBIGUOUS = (*_PLAIN, *_NAMED, *(spelling.replace("%b", "%B") for spelling in _NAMED))
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d"}
_SPREADSHEET_EPOCH = date(1899, 12, 30)
_UNIX_EPOCH = date(1970, 1, 1)


def span(period: str) -> tuple[np.datetime64, np.datetime64]:
    """The first and the last day of a year, a month or a day.

    >>> print(*span("2012-02"))
    2012-02-01 2012-02-29
    """
    if found := re.fullmatch(r"(\d{4})(?:[-/.](\d\d?)(?:[-/.](\d\d?))?)?", period.strip()):
        with suppress(ValueError):
            start = np.datetime64("-".join(part.zfill(2) for part in found.groups() if part))
            following = start + np.timedelta64(1, "D" if found[3] else "M" if found[2] else "Y")
            return start.astype("datetime64[D]"), following.astype("datetime64[D]") - np.timedelta64(1, "D")
    raise MalsieveError(f"'{period}' is not a date. Write it as 2024, 2024-03 or 2024-03-31.")


def read_dates(cells: Iterable[str]) -> list[date | None]:
    """One column's dates, with None for what is no date. The column as a whole tells 01/02 from 02/01."""
    cells = list(cells)
    day_first, month_first = ([_read(cell, order) for cell in cells] for order in (_DAY_FIRST, _MONTH_FIRST))
    if day_first.count(None) != month_first.count(None):
        return min(day_first, month_first, key=lambda dates: dates.count(None))
    for cell, one, other in zip(cells, day_first, month_first, strict=True):
        if one and other and one != other:
            raise MalsieveError(f"the date '{cell}' could be {one} or {other}. Write dates as YYYY-MM-DD.")
    return day_first


def _read(cell: str, order: tuple[str, ...]) -> date | None:
    if found := re.fullmatch(r"(\d+)(\.0*)?|(\d{5,})\.\d+", cell):
        return _from_number(found[1] or found[3])
    if re.fullmatch(r"\d\d?\.\d\d?\.\d+", cell):  # nobody who writes dots puts the month first
        order = _DAY_FIRST
    words = " ".join(re.findall(r"\d+|[^\W\d]{3,}", cell))
    return next(filter(None, (_spelt(words, spelling) for spelling in (*_UNAMBIGUOUS, *order))), None)


def _from_number(digits: str) -> date | None:
    if len(digits) in _COMPACT:
        return _spelt(digits, _COMPACT[len(digits)])
    if len(digits) == 5 and digits >= "30000":  # below that, it may as well count days from 1970
        return _SPREADSHEET_EPOCH + timedelta(int(digits))
    if len(digits) in (9, 10, 12, 13):
        seconds = int(digits if len(digits) <= 10 else digits[:-3])
        return _UNIX_EPOCH + timedelta(seconds=seconds)
    return None


def _spelt(text: str, spelling: str) -> date | None:
    try:
        return datetime.strptime(text, spelling).date()
    except ValueError:
        return None
