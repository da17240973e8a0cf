"""The networks' shapes and forward passes. `xp` is `numpy` or `jax.numpy`; every pass returns logits."""

import math
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any

import numpy as np

Array = Any  # of whichever namespace
Weights = dict[str, Array]
Forward = Callable[[ModuleType, Weights, Array], Array]
Shapes = Mapping[str, tuple[int, ...]]
"""Each dense layer's (inputs, outputs). A leading axis stacks independent networks."""

WIDTH = 256


def glorot(shapes: Shapes, rng: np.random.Generator) -> Weights:
    """Starting weights that keep a signal's variance from layer to layer (Glorot and Bengio, 2010)."""
    weights = {}
    for name, (*stack, inputs, outputs) in shapes.items():
        reach = math.sqrt(6 / (inputs + outputs))
        weights[f"{name}.weight"] = rng.uniform(-reach, reach, (*stack, inputs, outputs)).astype(np.float32)
        weights[f"{name}.bias"] = np.zeros((*stack, 1, outputs), np.float32)
    return weights


def pyramid(inputs: int, outputs: int) -> int:
    """The geometric pyramid rule for the size of a hidden layer.

    >>> pyramid(35, 1)
    6
    """
    return round(math.sqrt(inputs * outputs))


def three_layer_shapes(inputs: int, hidden: int, outputs: int) -> Shapes:
    return {"hidden": (inputs, hidden), "output": (hidden, outputs)}


def three_layer(xp: ModuleType, weights: Weights, x: Array) -> Array:
    """Inputs, one sigmoid layer, outputs (Coates and Leigh, 1995)."""
    sigmoid = (1 + xp.tanh(_dense(weights, "hidden", x) / 2)) / 2  # this form cannot overflow
    return _dense(weights, "output", sigmoid)


def per_family_shapes(inputs: int, hidden: int, families: int) -> Shapes:
    return {name: (families, *shape) for name, shape in three_layer_shapes(inputs, hidden, 1).items()}


def per_family(xp: ModuleType, weights: Weights, x: Array) -> Array:
    """A stack of three-layer networks with one output each, on the same bytes: whole, or bit by bit."""
    by_byte = weights["hidden.weight"].shape[1] == x.shape[1]
    return three_layer(xp, weights, x / 255 if by_byte else bits(xp, x))[..., 0].T


def bits(xp: ModuleType, x: Array) -> Array:
    """Eight inputs for each byte, the most significant first."""
    spread = x.astype(xp.int32)[..., None] >> xp.arange(7, -1, -1) & 1
    return spread.reshape(len(x), 8 * x.shape[1]).astype(x.dtype)


def deep_shapes(continuous: int, binary: int, classes: int) -> Shapes:
    branches = {
        name: (size, WIDTH) for name, size in (("continuous", continuous), ("binary", binary)) if size
    }
    return branches | {
        "joined": (len(branches) * WIDTH, WIDTH),
        "third": (WIDTH, WIDTH),
        "residual": (WIDTH, WIDTH),
        "output": (WIDTH, classes),
    }


def deep(xp: ModuleType, weights: Weights, x: Array) -> Array:
    """A branch for the continuous inputs, which come first, and one for the binary ones (Wang, 2016)."""
    split = len(weights.get("continuous.weight", ()))
    branches = []
    if split:
        branches.append(xp.tanh(_dense(weights, "continuous", x[:, :split])))
    if "binary.weight" in weights:
        branches.append(_encode(xp, weights, x[:, split:]))
    joined = xp.tanh(_dense(weights, "joined", xp.concatenate(branches, axis=1)))
    third = xp.maximum(_dense(weights, "third", joined), 0)
    residual = xp.maximum(third + _dense(weights, "residual", third), 0)
    return _dense(weights, "output", residual)


def autoencoder_shapes(binary: int) -> Shapes:
    return {"binary": (binary, WIDTH), "decoder": (WIDTH, binary)}


def autoencoder(xp: ModuleType, weights: Weights, x: Array) -> Array:
    """The binary branch of `deep`, and a layer that rebuilds its input."""
    return _dense(weights, "decoder", _encode(xp, weights, x))


def _encode(xp: ModuleType, weights: Weights, x: Array) -> Array:
    return xp.maximum(_dense(weights, "binary", x), 0)


def _dense(weights: Weights, name: str, x: Array) -> Array:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
