"""Asking the shipped network."""

from collections.abc import Mapping
from dataclasses import dataclass

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.detectors.diagnosis.table import symptom_table
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.models import SHIPPED

YES, NO, UNKNOWN = 1.0, -1.0, 0.0
FEWEST_ANSWERS = 3
LEAST_PROBABILITY = 0.5


@dataclass(frozen=True)
class Candidate:
    cause: str
    title: str
    probability: float
    symptoms: list[str]  # those reported that this cause is known for


@dataclass(frozen=True)
class Diagnosis:
    cause: str | None  # None where there is not enough information
    candidates: list[Candidate]  # the likeliest three, or none on too few answers
    steps: list[str]
    ask_next: list[str]  # unanswered symptoms that would help to decide


def diagnose(answers: Mapping[str, bool]) -> Diagnosis:
    """`answers` holds the symptoms that are known to be present or absent."""
    table = symptom_table()
    if strange := [symptom for symptom in answers if symptom not in table.symptoms]:
        raise MalsieveError(f"There is no symptom '{strange[0]}'. See `malsieve diagnose --list`.")
    candidates = _likeliest(answers)
    if len(answers) >= FEWEST_ANSWERS and candidates[0].probability >= LEAST_PROBABILITY:
        return Diagnosis(candidates[0].cause, candidates, table.causes[candidates[0].cause].steps, [])
    telling = dict.fromkeys(
        s for each in candidates for s in table.causes[each.cause].usually if s not in answers
    )
    return Diagnosis(
        None, candidates if len(answers) >= FEWEST_ANSWERS else [], table.general_steps, list(telling)
    )


def _likeliest(answers: Mapping[str, bool]) -> list[Candidate]:
    table, model = symptom_table(), Model.load(SHIPPED / "diagnose")
    given = {symptom: YES if present else NO for symptom, present in answers.items()}
    (scores,) = model.score(Table.of([Features(numbers=dict.fromkeys(table.symptoms, UNKNOWN) | given)]))
    candidates = []
    for score, name in sorted(zip(scores.tolist(), model.manifest.families, strict=True), reverse=True)[:3]:
        cause = table.causes[name]
        shown = [symptom for symptom in (*cause.usually, *cause.sometimes) if answers.get(symptom)]
        candidates.append(Candidate(name, cause.title, round(score, 3), shown))
    return candidates
