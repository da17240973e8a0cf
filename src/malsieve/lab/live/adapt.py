"""Learning a correction to a model from the user's labels, and letting it go live only if it is no worse."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.core.progress import Progress, silent
from malsieve.lab.live.subjects import TAUGHT, Subject, Taught, subjects
from malsieve.lab.models.gate import Trial, try_model
from malsieve.learn.conformal.carried import calibration_of, with_calibration
from malsieve.learn.method import Lesson
from malsieve.learn.methods.kernel import Kernel
from malsieve.learn.metrics import Confusion
from malsieve.learn.model import Model
from malsieve.learn.table import Indices, Table
from malsieve.store.labels import Answer, Labels
from malsieve.store.models import ModelStore
from malsieve.store.sightings import now

FOLDS = 4  # also the fewest new labels that a candidate can be tested on
_MOST_UNLABELLED = 1000

Outcome = Literal["live", "refused", "passed", "waiting"]


@dataclass(frozen=True)
class Errors:
    missed: int
    false_alarms: int

    @property
    def total(self) -> int:
        return self.missed + self.false_alarms


@dataclass(frozen=True)
class Adaptation:
    model: str
    outcome: Outcome  # `passed` is a dry run's `live`; `waiting` is for more labels
    detail: str
    labels: int
    new_labels: int
    before: Errors | None = None
    after: Errors | None = None
    version: str | None = None


def adapt(
    home: Path,
    model: str | None = None,
    force: bool = False,
    dry_run: bool = False,
    progress: Progress = silent,
) -> list[Adaptation]:
    """One result for each model with labelled files. `ModelStore.rollback` undoes any that went live."""
    answers = {label.sha256: label.answer for label in Labels(home).all()}
    results = []
    for subject in subjects(home, model):
        if lessons := _Lessons.of(subject, answers):
            progress(f"Adapting {subject.name}", 0, None)
            results.append(_adapt(home, lessons, force, dry_run))
    if not results:
        raise MalsieveError(
            "No recorded file has a label. Run `malsieve scan --learn`, `review` and `label` first."
        )
    return results


@dataclass(frozen=True)
class _Lessons:
    """A model's labelled files."""

    subject: Subject
    answers: dict[str, Answer]
    table: Table
    labels: Indices
    offsets: NDArray[np.float64]  # what the model says without a correction

    @classmethod
    def of(cls, subject: Subject, answers: dict[str, Answer]) -> "_Lessons | None":
        sightings, table = subject.read([each for each in subject.sightings if each.sha256 in answers])
        if not sightings:
            return None
        offsets = subject.past_threshold(subject.model.method.score(table))
        judged = np.flatnonzero(~np.isnan(offsets))
        own = {sightings[row].sha256: answers[sightings[row].sha256] for row in judged}
        labels = np.array([answer == "malicious" for answer in own.values()], np.intp)
        return cls(subject, own, table.take(judged), labels, offsets[judged]) if own else None

    @cached_property
    def unlabelled(self) -> Table:
        """The newest recorded files that have no label."""
        files = [each for each in self.subject.sightings if each.sha256 not in self.answers]
        return self.subject.read(files[-_MOST_UNLABELLED:])[1]

    @property
    def new(self) -> Indices:
        """The rows whose label the live model has not learned."""
        return np.flatnonzero(
            [self.subject.taught.answers.get(key) != each for key, each in self.answers.items()]
        )

    def corrected(self, held_back: Indices) -> Model:
        rows = np.delete(np.arange(self.table.size), held_back)
        lesson = Lesson(self.labels[rows], offsets=self.offsets[rows])
        correction = Kernel.fit(self.table.take(rows), lesson, self.unlabelled)
        return replace(self.subject.model, correction=correction)

    def candidate(self) -> Model:
        model = self.corrected(np.empty(0, np.intp))
        if calibration := calibration_of(model):
            model = with_calibration(model, calibration.familiar_with(self.table, self.labels))
        taught = msgspec.json.encode(Taught(now(), self.answers))
        notes = [note for note in model.manifest.notes if not note.startswith("adapted")]
        notes.append(f"adapted to {len(self.answers):,} labels; its thresholds' rates were measured before")
        return replace(model, attachments={**model.attachments, TAUGHT: taught}).with_manifest(
            notes=tuple(notes)
        )

    def errors(self, candidate: Model) -> tuple[Errors, Errors]:
        """Of the live model and of the candidate. Neither has learned a new label that it is judged by."""
        live, new = self.subject.model, self.new
        before, after = (model.flags(model.score(self.table)) for model in (live, candidate))
        dealt = new[np.argsort(self.labels[new], kind="stable")]
        for held_back in (dealt[start::FOLDS] for start in range(min(FOLDS, len(dealt)))):
            after[held_back] = live.flags(self.corrected(held_back).score(self.table.take(held_back)))
        live_errors, own = Confusion.of(self.labels, before), Confusion.of(self.labels, after)
        return Errors(live_errors.fn, live_errors.fp), Errors(own.fn, own.fp)

    def reach(self, candidate: Model) -> str:
        """What would change for the files that have no label, which no test can vouch for."""
        if not (table := self.unlabelled).size:
            return ""
        before, after = (model.flags(model.score(table)) for model in (self.subject.model, candidate))
        return (
            f"Among {table.size:,} recorded files with no label, it newly flags {(after & ~before).sum():,} "
            f"and stops flagging {(before & ~after).sum():,}."
        )


def _adapt(home: Path, lessons: _Lessons, force: bool, dry_run: bool) -> Adaptation:
    subject, new = lessons.subject, len(lessons.new)
    counts = len(lessons.labels), new
    if new < FOLDS and not force:
        return Adaptation(
            subject.name, "waiting", f"A test takes {FOLDS} new labels, and there are {new}.", *counts
        )
    _check_replaceable(home, subject)
    candidate = lessons.candidate()
    before, after = lessons.errors(candidate)
    trial = _trial(home, subject, candidate)
    tested = (
        f"On {counts[0]:,} labels, with the {new:,} new ones held back in turn, missed files go from "
        f"{before.missed:,} to {after.missed:,} and false alarms from {before.false_alarms:,} to "
        f"{after.false_alarms:,}."
    )
    detail = " ".join(filter(None, [tested, str(trial), lessons.reach(candidate), *_losses(lessons)]))
    result = Adaptation(subject.name, "refused", detail, *counts, before, after)
    if not force and (after.total > before.total or not trial.passed):
        return result
    if dry_run:
        return replace(result, outcome="passed")
    return replace(result, outcome="live", version=_switch_to(home, subject, candidate))


def _losses(lessons: _Lessons) -> Iterator[str]:
    subject = lessons.subject
    if gone := len(subject.taught.answers.keys() - lessons.answers.keys()):
        yield f"It forgets {gone:,} labels that the live version learned and this store no longer has."
    if subject.model.manifest.feature_set == "android" and not subject.model.correction:
        yield f"It takes no thin client's message: scan those with --model {subject.located}."


def _check_replaceable(home: Path, subject: Subject) -> None:
    if (live := ModelStore(home).live().get(subject.name)) not in (None, subject.located):
        raise MalsieveError(
            f"{live} is in use, and not {subject.located}. Run `malsieve adapt {subject.name}`."
        )


def _trial(home: Path, subject: Subject, candidate: Model) -> Trial:
    """The gate compares with the live version, and a model that was only named to a scan has none."""
    trial = try_model(home, subject.name, candidate)
    familiar = set(try_model(home, subject.name, subject.model).new_alarms) if trial.new_alarms else set()
    return replace(trial, new_alarms=[name for name in trial.new_alarms if name not in familiar])


def _switch_to(home: Path, subject: Subject, candidate: Model) -> str:
    store = ModelStore(home)
    _check_replaceable(home, subject)  # again, in case it was switched while the candidate learned
    if subject.name not in store.live():  # so that a rollback has the original to return to
        store.use(store.add(subject.name, subject.model, f"from {subject.located}"))
    version = store.add(subject.name, candidate, candidate.manifest.notes[-1].partition(";")[0])
    store.use(version)
    return str(version)
