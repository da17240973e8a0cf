"""Thin clients' messages: each is judged by the model that it was made for, or refused."""

from collections.abc import Iterator, Sequence

from malsieve.core.errors import Abstain, Unread
from malsieve.core.features import Features
from malsieve.detectors.android_message import layout_of
from malsieve.detectors.layer import NOTHING, Finding, Layer, Settings
from malsieve.detectors.layers.models import model_layers
from malsieve.detectors.model_layer import ModelLayer
from malsieve.features.android.message import addressee, model_id
from malsieve.formats.sample import Sample

_TYPES = frozenset({"android-message"})


class MessageLayer(ModelLayer):
    """A model's layer in every respect, but that its features come from a message."""

    def __init__(self, twin: ModelLayer) -> None:
        vars(self).update(vars(twin), types=_TYPES)
        self.id = model_id(self.located.checksum)

    def features(self, sample: Sample) -> Features:
        try:
            is_ours = addressee(sample.data) == self.id
        except Unread:  # the gate reports it
            is_ours = False
        if not is_ours:
            raise Abstain("the message is not for this model")
        self.load()
        return layout_of(self.located, self.model).decode(sample.data)

    def describe(self, sample: Sample, feature: str) -> str:
        from malsieve.features.sets.android import in_words

        return in_words(sample.view(self.features), feature)


class MessageGate(Layer):
    """Keeps a message that no wanted model reads from passing as clean."""

    name = "android-message"
    version = "1"
    types = _TYPES
    order = 30

    def __init__(self, wanted: Sequence[MessageLayer]) -> None:
        self._names = {layer.id: layer.name for layer in wanted}

    def inspect(self, sample: Sample) -> Finding:
        if (model := addressee(sample.data)) not in self._names:
            ours = " or ".join(f"{name} ({each.hex()})" for each, name in self._names.items()) or "any here"
            raise Unread("unsupported", f"the message is for another model ({model.hex()}), not for {ours}")
        return NOTHING


def prepare(settings: Settings) -> Iterator[Layer]:
    layers = [MessageLayer(each) for each in model_layers(settings) if each.manifest.feature_set == "android"]
    yield MessageGate([layer for layer in layers if layer.is_asked_for] or layers)
    yield from layers
