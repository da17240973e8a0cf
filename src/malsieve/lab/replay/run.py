"""A strategy run through history: each period is scored before any of its labels can be bought."""

import logging
import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.lab.data.dataset import CLEAN, MALICIOUS, MONTHS_IN, UNLABELLED, Dataset, Period
from malsieve.lab.replay.strategies import STRATEGIES
from malsieve.lab.replay.strategy import Prediction, Setup, Strategy
from malsieve.lab.shift import Shift, shift_between
from malsieve.learn.method import described_options
from malsieve.learn.methods import METHODS
from malsieve.learn.metrics import Confusion, aut
from malsieve.learn.table import Indices, Table

log = logging.getLogger(__name__)

_FEWEST_OF_A_CLASS = 5


@dataclass(frozen=True)
class Terms:
    """What every strategy of a replay is held to."""

    train_until: str
    budget: int | None = 200  # labels a period; None for all
    label_delay: int = 0  # days from the end of a period to its labels
    wrong_labels: float = 0  # the share of bought labels that is wrong
    period: Period = "month"


@dataclass(frozen=True)
class PeriodResult:
    period: str
    n: int
    f1: float  # NaN where the period has no malware
    fpr: float
    fnr: float
    labels: int
    rejected: float  # the share of the rows
    f1_kept: float
    alarm: bool
    shift: Shift | None  # where an alarm begins: since the one before, or since training


@dataclass(frozen=True)
class Replay:
    strategy: str
    periods: list[PeriodResult]
    mean_f1: float
    aut: float
    labels: int


class Delivery(NamedTuple):
    due: np.datetime64
    table: Table
    prediction: Prediction
    labels: Indices


class LabelDesk:
    """The only way from the true labels to a strategy. It holds each order to the budget and the delay."""

    def __init__(self, terms: Terms, seed: int) -> None:
        self._terms, self._random = terms, np.random.default_rng([seed, 1])
        self._pending: deque[Delivery] = deque()

    def sell(self, strategy: Strategy, period: Dataset, prediction: Prediction, end: np.datetime64) -> int:
        """Take the strategy's order for a period that has been scored. Returns how many it paid for."""
        budget = period.size if self._terms.budget is None else min(self._terms.budget, period.size)
        rows = strategy.choose(period.table, prediction, budget) if budget else np.empty(0, np.intp)
        if len(rows) > budget:
            raise RuntimeError(
                f"{type(strategy).__name__} asked for {len(rows)} labels on a budget of {budget}"
            )
        if len(rows):
            is_wrong = self._random.random(len(rows)) < self._terms.wrong_labels
            labels = (period.labels[rows] ^ is_wrong).astype(np.intp)
            due = end + np.timedelta64(self._terms.label_delay, "D")
            self._pending.append(Delivery(due, period.table.take(rows), prediction.take(rows), labels))
        return len(rows)

    def due_dates(self) -> list[np.datetime64]:
        return [delivery.due for delivery in self._pending]

    def deliver(self, strategy: Strategy, today: np.datetime64) -> None:
        while self._pending and self._pending[0].due <= today:
            _, table, prediction, labels = self._pending.popleft()
            strategy.learn(table, prediction, labels)


def check(names: Sequence[str], setup: Setup) -> None:
    """Refuse unknown names before any long work."""
    method = METHODS.require(setup.method)
    if "label" not in method.targets:
        raise MalsieveError(f"The method {setup.method} names families, and a replay needs one that detects.")
    known = dict(method.options)
    for name in names:
        known |= STRATEGIES.require(name).options
    if unknown := sorted(set(setup.options) - set(known)):
        listed = described_options(known)
        raise MalsieveError(f"There is no option '{unknown[0]}' here. The strategy and method have {listed}.")


def replay(data: Dataset, name: str, terms: Terms, setup: Setup, progress: Progress = silent) -> Replay:
    check([name], setup)
    history, future = _divided(data, terms.train_until, setup.seed)
    progress(f"{name}: training", 0, None)
    strategy = STRATEGIES[name](history.table, history.labels.astype(np.intp), setup)
    results = list(_run(strategy, history.table, future, terms, setup.seed, progress, name))
    scored = [result.f1 for result in results if not math.isnan(result.f1)]
    return Replay(
        name,
        results,
        mean_f1=float(np.mean(scored)) if scored else math.nan,
        aut=aut(scored) if len(scored) > 1 else math.nan,
        labels=sum(result.labels for result in results),
    )


def _divided(data: Dataset, train_until: str, seed: int) -> tuple[Dataset, Dataset]:
    """The training period and the rest, by date. A day's rows are shuffled: their order may tell classes."""
    is_past = data.between(until=train_until)
    assert data.dates is not None
    is_usable = (data.labels != UNLABELLED) & ~np.isnat(data.dates)
    if not is_usable.all():
        log.warning("Leaving out %d rows that lack a label or a date.", (~is_usable).sum())
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(is_usable))
    rows = rows[np.argsort(data.dates[rows], kind="stable")]
    history, future = data.take(rows[is_past[rows]]), data.take(rows[~is_past[rows]])
    span = "The data runs from {} to {}.".format(*data.date_range() or ("no date",) * 2)
    clean, malicious = ((history.labels == label).sum() for label in (CLEAN, MALICIOUS))
    if min(clean, malicious) < _FEWEST_OF_A_CLASS:
        raise MalsieveError(
            f"Until {train_until} there are {clean} clean and {malicious} malicious rows, and training takes "
            f"{_FEWEST_OF_A_CLASS} of each. {span}"
        )
    if not future.size:
        raise MalsieveError(f"There is nothing to replay after {train_until}. {span}")
    return history, future


def _run(
    strategy: Strategy,
    before: Table,
    future: Dataset,
    terms: Terms,
    seed: int,
    progress: Progress,
    title: str,
) -> Iterator[PeriodResult]:
    desk, periods = LabelDesk(terms, seed), list(future.periods(terms.period))
    was_alarmed = False
    for number, (name, rows) in enumerate(periods):
        progress(f"{title}: {name}", number, len(periods))
        period = future.take(rows)
        prediction = _predict(strategy, period, desk)
        end = _day_after(period, terms.period)
        bought = desk.sell(strategy, period, prediction, end)
        desk.deliver(strategy, end)
        alarm, shift = strategy.raises_alarm(prediction), None
        if alarm and not was_alarmed:
            shift, before = shift_between(before, period.table, future.feature_set), period.table
        was_alarmed = alarm
        yield _result(name, period, prediction, bought, alarm, shift)


def _predict(strategy: Strategy, period: Dataset, desk: LabelDesk) -> Prediction:
    """Labels that fall due within the period serve for the rest of it."""
    assert period.dates is not None
    cuts = {0, period.size, *(int(period.dates.searchsorted(due)) for due in desk.due_dates())}
    parts = []
    for start, end in pairwise(sorted(cuts)):
        desk.deliver(strategy, period.dates[start])
        parts.append(strategy.predict(period.table.take(np.arange(start, end))))
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def _day_after(period: Dataset, length: Period) -> np.datetime64:
    assert period.dates is not None
    months, month = MONTHS_IN[length], int(period.dates[0].astype("datetime64[M]").astype(np.int64))
    return np.datetime64(month - month % months + months, "M") + np.timedelta64(0, "D")


def _result(
    name: str, period: Dataset, prediction: Prediction, bought: int, alarm: bool, shift: Shift | None
) -> PeriodResult:
    overall = Confusion.of(period.labels, prediction.flagged)
    kept = Confusion.of(period.labels[~prediction.unsure], prediction.flagged[~prediction.unsure])
    f1 = overall.f1 if MALICIOUS in period.labels else math.nan
    rejected = float(prediction.unsure.mean())
    return PeriodResult(
        name, period.size, f1, overall.fpr, overall.fnr, bought, rejected, kept.f1, alarm, shift
    )
