"""Replays as people read them: the tables of the terminal, and one page with the strategies side by side."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from markupsafe import Markup

from malsieve.lab.replay.run import PeriodResult, Replay
from malsieve.lab.shift import Change, Shift
from malsieve.lab.wording import Sheet, decimal, percent
from malsieve.pages.page import paragraph, section, side_by_side, table, write_page
from malsieve.pages.plots import Axis, line_chart


def summary(replays: Sequence[Replay]) -> Sheet:
    rows = [
        (each.strategy, decimal(each.mean_f1), decimal(each.aut), f"{each.labels:,}", len(_alarms(each)))
        for each in replays
    ]
    return Sheet("Summary", ("Strategy", "Mean F1", "AUT", "Labels", "Drift alarms"), rows)


def by_period(replay: Replay) -> Sheet:
    header = ("Period", "Rows", "F1", "False positives", "Missed", "Labels", "Rejected", "Drift")
    rows = [
        (
            *(each.period, f"{each.n:,}", decimal(each.f1), percent(each.fpr), percent(each.fnr)),
            *(each.labels, percent(each.rejected), "alarm" if each.alarm else ""),
        )
        for each in replay.periods
    ]
    return Sheet(f"{replay.strategy} by period", header, rows)


def named(changes: Sequence[Change]) -> str:
    return ", ".join(map(str, changes)) or "none"


def write_replay_page(path: Path, title: str, replays: Sequence[Replay]) -> None:
    overview = summary(replays)
    write_page(
        path,
        title,
        section(overview.title, table(overview.header, overview.rows), side_by_side(*_plots(replays))),
        *(section(f"{each.strategy}: drift alarms", *_alarm_parts(each)) for each in replays),
        *(section(sheet.title, table(sheet.header, sheet.rows)) for sheet in map(by_period, replays)),
    )


def _plots(replays: Sequence[Replay]) -> Iterator[Markup]:
    def chart(title: str, axis: Axis, figure: Callable[[PeriodResult], float]) -> Markup:
        series = {each.strategy: enumerate(map(figure, each.periods)) for each in replays}
        return line_chart(title, series, _time(replays[0]), axis)

    most_labels = max(period.labels for each in replays for period in each.periods)
    yield chart("F1", Axis(), lambda period: period.f1)
    yield chart("False positives", Axis("rate"), lambda period: period.fpr)
    yield chart("Rejections", Axis("share of the rows"), lambda period: period.rejected)
    yield chart("Labels spent", Axis("labels", (0, 1.1 * most_labels)), lambda period: period.labels)


def _alarm_parts(replay: Replay) -> Iterator[Markup]:
    if not (alarms := _alarms(replay)):
        yield paragraph("There were none.")
        return
    series = {
        "all rows": enumerate(period.f1 for period in replay.periods),
        "kept rows": enumerate(period.f1_kept for period in replay.periods),
    }
    marks = [(number, "") for number, period in enumerate(replay.periods) if period.alarm]
    yield side_by_side(line_chart("F1, with a line at each alarm", series, _time(replay), Axis(), marks))
    yield paragraph("Each row compares its period with that of the row above; the first, with training.")
    rows = [(period, named(shift.appeared), named(shift.vanished)) for period, shift in alarms.items()]
    yield table(("Alarm begins", "Features that appeared", "Features that vanished"), rows)


def _alarms(replay: Replay) -> dict[str, Shift]:
    return {each.period: each.shift for each in replay.periods if each.shift}


def _time(replay: Replay) -> Axis:
    return Axis(names=[period.period for period in replay.periods])
