"""One module per kind of layer, each with a `prepare` function. All load at start-up: keep them light."""

from collections.abc import Callable, Iterable

from malsieve.core.registry import Registry
from malsieve.detectors.layer import Layer, Missing, Settings

LAYERS: Registry[Callable[[Settings], Iterable[Layer | Missing]]] = Registry("layer", __name__, "prepare")
