"""`scan --learn`: a layer that judges nothing, and records the features that the models were given."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Abstain, Unread
from malsieve.detectors.layer import NOTHING, Finding, Layer, Settings
from malsieve.detectors.layers.models import model_layers
from malsieve.detectors.model_layer import ModelLayer
from malsieve.formats.sample import Sample
from malsieve.store.models import ModelStore
from malsieve.store.sightings import Sighting, Sightings, now


def prepare(settings: Settings) -> Iterator[Layer]:
    if not settings.learn:
        return
    sightings, live = Sightings(settings.home), ModelStore(settings.home).live()
    models = [layer for layer in model_layers(settings) if layer.manifest.alarm]
    for layer in models:
        if layer.located != live.get(layer.located.name):
            sightings.watch(str(layer.located))
    yield Recorder(sightings, models)


class Recorder(Layer):
    name = "learning"
    version = "1"
    order = 90

    def __init__(self, sightings: Sightings, models: Sequence[ModelLayer]) -> None:
        self._sightings, self._models = sightings, models
        kinds = [layer.types for layer in models]
        self.types = None if None in kinds else frozenset().union(*filter(None, kinds))

    def inspect(self, sample: Sample) -> Finding:
        judges = (layer for layer in self._models if layer.judges(sample.type))
        for set_name, layer in {str(layer.manifest.feature_set): layer for layer in judges}.items():
            with suppress(Abstain, Unread):  # the model's own layer has reported that
                features = layer.features(sample)
                sighting = Sighting(sample.sha256, sample.type, sample.path, now())
                with CLOCK.paused():  # waiting for another scan's write is not this file's fault
                    self._sightings.add(sighting, set_name, layer.feature_set.version, features)
        return NOTHING
