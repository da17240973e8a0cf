"""The models that the loop looks after, each with the recorded files that fall to it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import DamagedStore, MalsieveError, unknown_format
from malsieve.detectors.layer import Settings
from malsieve.detectors.layers.models import model_layers
from malsieve.detectors.model_layer import ModelLayer
from malsieve.learn.manifest import REPAIR
from malsieve.learn.model import Model
from malsieve.learn.odds import logit
from malsieve.learn.table import Table
from malsieve.store.labels import Answer
from malsieve.store.models import Located, ModelStore
from malsieve.store.sightings import Sighting, Sightings

TAUGHT = "adapted.json"
"""The attachment that says what a model's correction was learned from."""


class Taught(msgspec.Struct):
    when: str = ""
    answers: dict[str, Answer] = {}  # by hash
    format: int = 1


@dataclass(frozen=True)
class Subject:
    layer: ModelLayer
    store: Sightings
    sightings: list[Sighting]  # oldest first

    @property
    def name(self) -> str:
        return self.located.name

    @property
    def located(self) -> Located:
        return self.layer.located

    @cached_property
    def model(self) -> Model:
        return self.located.load()

    @cached_property
    def taught(self) -> Taught:
        try:
            taught = msgspec.json.decode(self.model.attachments.get(TAUGHT, b"{}"), type=Taught)
        except msgspec.DecodeError as error:
            raise DamagedStore(f"{self.located}: {TAUGHT}", f"it is damaged ({error})", REPAIR) from error
        if taught.format != Taught().format:
            raise unknown_format(self.located, taught.format)
        return taught

    def read(self, sightings: Sequence[Sighting]) -> tuple[list[Sighting], Table]:
        """Those that a running scan has not pushed out of the record meanwhile, and their features."""
        hashes = [each.sha256 for each in sightings]
        found = self.store.features(
            str(self.layer.manifest.feature_set), self.layer.feature_set.version, hashes
        )
        return [each for each in sightings if each.sha256 in found], Table.of(list(found.values()))

    def past_threshold(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Log-odds, counted from where a scan flags."""
        return logit(scores[:, 0]) - logit(np.array(self.model.threshold))


def watched_layers(home: Path, model: str | None = None) -> list[ModelLayer]:
    """The named model; or else those that scans with `--learn` run, the user's own first."""
    store = ModelStore(home)
    if model is not None:
        located = store.find(model)
        if not located.manifest.alarm:
            raise MalsieveError(f"{model} flags no file by itself, so there is nothing to review or adapt.")
        return [ModelLayer(located, located.manifest)]
    live, named = store.live(), []
    for each in Sightings(home).watched():
        with suppress(MalsieveError):  # a folder that has gone since
            if store.find(each).name not in live:
                named.append(each)
    layers = sorted(model_layers(Settings(home, models=tuple(named))), key=lambda layer: layer.order)
    return [layer for layer in reversed(layers) if layer.manifest.alarm]


def subjects(home: Path, model: str | None = None) -> list[Subject]:
    """A file that several models judge falls to the first of `watched_layers`."""
    store, found = Sightings(home), []
    taken: set[str] = set()
    for layer in watched_layers(home, model):
        recorded = store.of_set(str(layer.manifest.feature_set), layer.manifest.feature_version or 0)
        judged = (each for each in recorded if layer.judges(each.type))
        if own := [each for each in judged if each.sha256 not in taken]:
            taken.update(each.sha256 for each in own)
            found.append(Subject(layer, store, own))
    return found
