"""The calibration that a model carries in its folder."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from safetensors import SafetensorError

from malsieve.core.errors import DamagedStore
from malsieve.learn.conformal.calibration import REJECTION_BUDGET, Assessment, Calibration, HeldOut
from malsieve.learn.manifest import REPAIR
from malsieve.learn.model import UNKNOWN, Model
from malsieve.learn.table import Floats, Indices, Table

ATTACHMENT = "conformal.safetensors"
_FEWEST_OF_A_CLASS = 5
_MEMBERS_WITHIN = 0.97  # the share of held-out rows that count as near their own family
_NEAR = 0.25  # a distance that is never far, however alike the training rows were


def calibrated(
    model: Model,
    table: Table,
    classes: Indices,
    held: HeldOut,
    budget: float = REJECTION_BUDGET,
    seed: int = 0,
    groups: Indices | None = None,
) -> Model:
    """The model with a calibration, unless too few rows were held out to say what is usual."""
    judged = classes[held.rows[~np.isnan(held.scores[:, 0])]]
    if (np.bincount(judged) >= _FEWEST_OF_A_CLASS).sum() < 2:
        return model
    predicted = predicted_classes(model, held.scores)
    return with_calibration(model, Calibration.fit(table, classes, held, predicted, budget, seed, groups))


def with_calibration(model: Model, calibration: Calibration) -> Model:
    return replace(model, attachments={**model.attachments, ATTACHMENT: calibration.to_bytes()})


def calibration_of(model: Model) -> Calibration | None:
    content = model.attachments.get(ATTACHMENT)
    return None if content is None else _parsed(content)


def predicted_classes(model: Model, scores: Floats) -> Indices:
    """For detection, malicious is what a scan flags."""
    return scores.argmax(axis=1) if model.manifest.target == "family" else model.flags(scores).astype(np.intp)


def named_families(model: Model, table: Table, scores: Floats) -> list[str]:
    """As `Model.families`, and `unknown` too for a row that is far from every member of its best family.

    A classifier only ranks the known families, so a new one can win with confidence. HMMs are left to their
    own scores, which see through padding that this distance does not.
    """
    names, calibration = model.families(scores), calibration_of(model)
    is_whole = table.size and not model.manifest.columns.missing_from(table.columns)
    if calibration is None or not is_whole or model.method.encoding() is None:
        return names
    usual = np.quantile(np.concatenate(calibration.by_distance.classes), _MEMBERS_WITHIN)
    distances = calibration.landmarks.distances(table)[np.arange(table.size), scores.argmax(axis=1)]
    return [UNKNOWN if far else name for name, far in zip(names, distances > max(usual, _NEAR), strict=True)]


def assess(model: Model, table: Table, scores: Floats) -> Assessment | None:
    """None for a model that carries no calibration."""
    calibration = calibration_of(model)
    return calibration.assess(table, scores, predicted_classes(model, scores)) if calibration else None


@lru_cache(maxsize=16)
def _parsed(content: bytes) -> Calibration:
    try:
        return Calibration.from_bytes(content)
    except (SafetensorError, KeyError, ValueError) as error:
        raise DamagedStore(ATTACHMENT, f"a model's calibration cannot be read ({error})", REPAIR) from error
