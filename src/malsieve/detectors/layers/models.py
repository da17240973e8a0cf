"""The models of a scan: the shipped ones, the store's live ones, and those that the user names."""

from collections.abc import Iterator

from malsieve.detectors.behaviour import BehaviourLayer
from malsieve.detectors.layer import Layer, Missing, Settings
from malsieve.detectors.model_layer import ModelLayer
from malsieve.store.ember2024 import RELEASES
from malsieve.store.models import ModelStore, shipped_models

STARTER = "pe-starter"
_STARTER_GIVES_WAY_TO = "ember-pe"
_WITNESSES = {"pe-flagnet"}  # they run only where another model has passed a threshold

# The first score in this order is the Report's.
_EMBER_ORDER, _SHIPPED_ORDER, _OWN_ORDER = 40, 45, 60


def prepare(settings: Settings) -> Iterator[Layer | Missing]:
    yield from model_layers(settings)
    live = ModelStore(settings.home).live()
    yield from (Missing(each.name) for each in RELEASES if each.is_needed and each.name not in live)


def model_layers(settings: Settings) -> list[ModelLayer]:
    store = ModelStore(settings.home)
    live = store.live()
    named = dict.fromkeys(store.find(model) for model in settings.models)
    starter_rests = _STARTER_GIVES_WAY_TO in live
    orders = dict.fromkeys(shipped_models(), _SHIPPED_ORDER) | {each.name: _EMBER_ORDER for each in RELEASES}

    layers: dict[str, ModelLayer] = {}
    for located in dict.fromkeys([*live.values(), *named]):
        manifest, is_named = located.manifest, located in named
        is_resting = (
            starter_rests and located.name == STARTER and (located.is_shipped or bool(located.number))
        )
        if not is_named and (manifest.feature_set is None or is_resting):
            continue
        layer = (BehaviourLayer if manifest.feature_set == "behaviour" else ModelLayer)(located, manifest)
        is_live = live.get(located.name) == located
        if not is_live and (located.name in layers or located.name in orders):
            layer.name = str(located)
        layer.order = orders.get(layer.name, _OWN_ORDER)
        layer.is_asked_for, layer.explains_all, layer.flags_alone = is_named, settings.deep, not is_resting
        layer.gives_score = manifest.alone != "never"
        layer.only_confirms = layer.name in _WITNESSES and not is_named
        layers[layer.name] = layer
    return list(layers.values())
