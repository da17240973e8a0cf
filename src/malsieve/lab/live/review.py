"""What is most worth a person's time, and whether the files have drifted from what a model knows."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.lab.live.subjects import Subject, subjects
from malsieve.lab.shift import Shift, shift_between
from malsieve.learn.conformal.calibration import (
    FEWEST_FOR_ALARM,
    REJECTION_BUDGET,
    Assessment,
    Calibration,
    HeldOut,
)
from malsieve.learn.conformal.carried import calibration_of, predicted_classes
from malsieve.learn.likeness.queries import choose_queries, review_worth
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.methods.kernel import LOG_ODDS_PER_MARGIN
from malsieve.learn.table import Indices, Table
from malsieve.store.labels import Labels
from malsieve.store.sightings import Sighting

MOST_REVIEWED = 10_000  # of each model's files, the newest
WINDOW = 200  # files that the alarm looks at, and that stand in for a missing calibration
_FEWEST_TO_STAND_IN = 30


@dataclass(frozen=True)
class Item:
    sha256: str
    path: str
    type: str
    seen: str
    model: str
    score: float
    flagged: bool
    credibility: float | None
    unsure: bool
    reason: str
    alike: int  # recorded near-duplicates, which are not listed


class Spell(NamedTuple):
    """How a model fared on a run of files."""

    files: int
    unsure_share: float
    credibility: float  # the median
    alarm: bool


@dataclass(frozen=True)
class Day:
    day: str
    files: int
    unsure_share: float
    credibility: float
    alarm: bool


@dataclass(frozen=True)
class Drift:
    model: str
    alarm: bool = False
    files: int = 0  # that the alarm looked at
    unsure_share: float | None = None
    credibility: float | None = None
    usual_share: float | None = None  # None until there is something to compare with
    shift: Shift | None = None  # at an alarm: between those files and the ones before them
    history: tuple[Day, ...] = ()


@dataclass(frozen=True)
class Review:
    recorded: int
    alarm: bool
    drift: list[Drift]
    queue: list[Item]


def review(home: Path, count: int = 20, model: str | None = None) -> Review:
    labelled = {label.sha256 for label in Labels(home).all()}
    found = subjects(home, model)
    drifts, ranked = [], []
    for subject in found:
        looked = _Look.at(subject)
        drifts.append(looked.drift())
        ranked += looked.queue(count, labelled)
    queue = [item for _, item in sorted(ranked, key=lambda pair: -pair[0])[:count]]
    recorded = sum(len(subject.sightings) for subject in found)
    return Review(recorded, any(drift.alarm for drift in drifts), drifts, queue)


@dataclass(frozen=True)
class _Look:
    """What a model makes of its recorded files today."""

    subject: Subject
    sightings: list[Sighting]
    table: Table
    scores: NDArray[np.float64]
    calibration: Calibration | None
    assessment: Assessment | None
    watched_from: int  # earlier files are the reference, or came before the model last adapted

    @classmethod
    def at(cls, subject: Subject) -> "_Look":
        model, everything = subject.model, subject.sightings
        sightings, table = subject.read(everything[:WINDOW] + everything[WINDOW:][-MOST_REVIEWED:])
        scores = model.score(table)
        predicted = predicted_classes(model, scores)
        start = sum(each.seen < subject.taught.when for each in sightings)
        calibration = calibration_of(model)
        if calibration is None and (first := min(WINDOW, table.size // 2)) >= _FEWEST_TO_STAND_IN:
            rows, start = np.arange(first), max(start, first)
            held = HeldOut(rows, scores[rows])
            calibration = Calibration.fit(
                table.take(rows), predicted[rows], held, predicted[rows], REJECTION_BUDGET
            )
            taught = np.flatnonzero([each.sha256 in subject.taught.answers for each in sightings])
            calibration = calibration.familiar_with(table.take(taught), predicted[taught])
        assessment = calibration.assess(table, scores, predicted) if calibration else None
        return cls(subject, sightings, table, scores, calibration, assessment, start)

    def drift(self) -> Drift:
        calibration, found = self.calibration, self.assessment
        if calibration is None or found is None:
            return Drift(self.subject.name)

        def spell(rows: Indices) -> Spell:
            unsure, credible = found.unsure[rows], found.credibility[rows]
            alarm = calibration.shows_drift(unsure, credible)
            return Spell(len(rows), float(unsure.mean()), float(np.median(credible)), alarm)

        judged = np.flatnonzero(~np.isnan(self.scores[:, 0]))
        days = groupby(judged, lambda row: self.sightings[row].seen[:10])
        history = tuple(Day(day, *spell(np.array(list(rows)))) for day, rows in days)
        drift = Drift(self.subject.name, usual_share=calibration.usual_unsure, history=history)
        if len(window := judged[judged >= self.watched_from][-WINDOW:]) < FEWEST_FOR_ALARM:
            return drift
        drift = replace(drift, **spell(window)._asdict())
        if drift.alarm and window[0] >= _FEWEST_TO_STAND_IN:
            before = self.table.take(np.arange(window[0]))
            shift = shift_between(before, self.table.take(window), self.subject.layer.manifest.feature_set)
            return replace(drift, shift=shift)
        return drift

    def queue(self, count: int, labelled: set[str]) -> list[tuple[float, Item]]:
        """Each item with its worth."""
        if not count:
            return []
        worth = review_worth(self.subject.past_threshold(self.scores) / LOG_ODDS_PER_MARGIN, self.assessment)
        is_labelled = np.array([each.sha256 in labelled for each in self.sightings], bool)
        rows, traits = np.flatnonzero(~is_labelled), Traits.of(self.table)
        queries = choose_queries(
            traits.take(rows), worth[rows], count, traits.take(np.flatnonzero(is_labelled))
        )
        return [(query.worth, self._item(int(rows[query.row]), query.alike)) for query in queries]

    def _item(self, row: int, alike: int) -> Item:
        sighting, found = self.sightings[row], self.assessment
        flagged = bool(self.subject.model.flags(self.scores[[row]])[0])
        reason = "flagged" if flagged else "not flagged"
        if found and found.unsure[row]:
            reason += ", unlike the files it knows" if found.strange[row] else ", with a doubtful score"
        return Item(
            **sighting._asdict(),
            model=self.subject.name,
            score=float(self.scores[row, 0]),
            flagged=flagged,
            credibility=float(found.credibility[row]) if found else None,
            unsure=bool(found and found.unsure[row]),
            reason=reason,
            alike=alike,
        )
