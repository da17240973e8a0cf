"""What held-out rows looked like to a model, against which its later predictions are judged."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from malsieve.learn.conformal.distance import Landmarks
from malsieve.learn.conformal.pvalues import (
    Reference,
    confidence,
    credibility,
    fit_cutoffs,
    margin_strangeness,
)
from malsieve.learn.metrics import rate_interval
from malsieve.learn.table import Floats, Indices, Table
from malsieve.learn.tensors import pack

FORMAT = 1
REJECTION_BUDGET = 0.05
STRANGE_BELOW = 0.01  # the p-value by distance under which a row is unlike anything in training
_ALARM_FACTOR = 2
_MOST_LANDMARKS = 3000
_MOST_HELD_OUT = 10_000
_PARTS = 5
FEWEST_FOR_ALARM = 20
_LOW, _MOST_LOW = 0.25, 0.6  # without drift, the lower of two p-values is under 0.25 at most half of the time


class HeldOut(NamedTuple):
    """Rows, and their scores from a fit that saw neither them nor their groups."""

    rows: Indices
    scores: Floats


class Assessment(NamedTuple):
    credibility: Floats  # the lower of the predicted class's two p-values: by score and by distance
    by_score: Floats
    confidence: Floats
    unsure: NDArray[np.bool_]
    strange: NDArray[np.bool_]  # unsure because it is unlike anything in training


@dataclass(frozen=True)
class Calibration:
    by_score: Reference
    by_distance: Reference
    landmarks: Landmarks
    cutoffs: Floats  # for each predicted class, the least p-value by score that is kept
    usual_unsure: float  # the share of the held-out rows that these cutoffs reject

    @classmethod
    def fit(
        cls,
        table: Table,
        classes: Indices,
        held: HeldOut,
        predicted: Indices,
        budget: float,
        seed: int = 0,
        groups: Indices | None = None,
    ) -> Self:
        """`table` and `classes` cover the rows that the model was fitted on, and the held-out ones.

        `predicted` is the class that the model gives each held-out row. Near-duplicates share a
        number in `groups`.
        """
        random, count = np.random.default_rng(seed), max(held.scores.shape[1], 2)
        used = random.permutation(np.flatnonzero(~np.isnan(held.scores[:, 0])))[:_MOST_HELD_OUT]
        rows, predicted = held.rows[used], predicted[used]
        truth = classes[rows]
        landmarks, distances = _survey(table, classes, groups, rows, count, random)
        measures = margin_strangeness(held.scores[used]), distances
        by_score, by_distance = (Reference.of(measure, truth) for measure in measures)
        score_p = by_score.own_p_values(measures[0], truth)
        cutoffs = np.full(count, budget)
        if held.scores.shape[1] == 1:
            cutoffs = fit_cutoffs(credibility(score_p, predicted), predicted, truth, budget)
        unsure = _assessment(score_p, by_distance.own_p_values(measures[1], truth), predicted, cutoffs).unsure
        return cls(by_score, by_distance, landmarks, cutoffs, (int(unsure.sum()) + 1) / (len(unsure) + 2))

    def assess(self, table: Table, scores: Floats, predicted: Indices) -> Assessment:
        """Where the model abstained there is no prediction to doubt, and the figures are NaN."""
        score_p = self.by_score.p_values(margin_strangeness(scores))
        distance_p = self.by_distance.p_values(self.landmarks.distances(table))
        abstained = np.isnan(scores[:, 0])
        score_p[abstained] = distance_p[abstained] = np.nan
        return _assessment(score_p, distance_p, predicted, self.cutoffs)

    def familiar_with(self, table: Table, classes: Indices) -> Self:
        """For a model that has since learned these rows."""
        return replace(self, landmarks=self.landmarks.adding(table, classes))

    def shows_drift(self, unsure: NDArray[np.bool_], credible: Floats) -> bool:
        """Whether, beyond chance, twice the usual share is rejected, or most are barely credible."""
        if len(unsure) < FEWEST_FOR_ALARM:
            return False
        limit = np.clip(_ALARM_FACTOR * self.usual_unsure, REJECTION_BUDGET, (1 + self.usual_unsure) / 2)
        signs = (unsure, limit), (credible < _LOW, _MOST_LOW)
        return any(rate_interval(int(rows.sum()), len(rows)).low > most for rows, most in signs)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "format": np.array([FORMAT]),
            "cutoffs": self.cutoffs,
            "usual_unsure": np.array([self.usual_unsure]),
            **vars(self.landmarks),
            **{f"score.{number}": values for number, values in enumerate(self.by_score.classes)},
            **{f"distance.{number}": values for number, values in enumerate(self.by_distance.classes)},
        }
        return pack(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays = load(content)
        if (found := arrays["format"].item()) != FORMAT:
            raise ValueError(f"format version {found} is unknown")
        numbers = range(len(arrays["ends"]))
        return cls(
            Reference([arrays[f"score.{number}"] for number in numbers]),
            Reference([arrays[f"distance.{number}"] for number in numbers]),
            Landmarks(arrays["known"], arrays["sketches"], arrays["ends"]),
            arrays["cutoffs"].reshape(len(numbers)),
            arrays["usual_unsure"].item(),
        )


def _assessment(score_p: Floats, distance_p: Floats, predicted: Indices, cutoffs: Floats) -> Assessment:
    by_score, by_distance = credibility(score_p, predicted), credibility(distance_p, predicted)
    strange = by_distance < STRANGE_BELOW
    # Cleanly separated classes leave no errors to set a cutoff by; a score in the gap is still in doubt.
    doubtful = (by_score < cutoffs[predicted]) | (by_score == 0)
    lower = np.minimum(by_score, by_distance)
    return Assessment(lower, by_score, confidence(score_p, predicted), doubtful | strange, strange)


def _survey(
    table: Table,
    classes: Indices,
    groups: Indices | None,
    held: Indices,
    count: int,
    random: np.random.Generator,
) -> tuple[Landmarks, Floats]:
    """Landmarks of every class, and the distances of the held-out rows to landmarks of other groups."""

    def landmarks_among(rows: Indices) -> Landmarks:
        shares = (random.permutation(rows[classes[rows] == number]) for number in range(count))
        chosen = np.concatenate([share[: max(_MOST_LANDMARKS // count, 10)] for share in shares])
        return Landmarks.of(table.take(chosen), classes[chosen], count)

    everything = np.arange(table.size)
    # After a cross-validation every row is held out, so each part is measured against the others.
    groups, parts = everything if groups is None else groups, 1 if 2 * len(held) < table.size else _PARTS
    distances = np.empty((len(held), count))
    for part in np.array_split(list(dict.fromkeys(groups[held])), parts):
        if (inside := np.isin(groups[held], part)).any():
            others = landmarks_among(everything[~np.isin(groups, part)])
            distances[inside] = others.distances(table.take(held[inside]))
    return landmarks_among(everything), distances
