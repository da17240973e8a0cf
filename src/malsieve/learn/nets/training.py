"""The one training loop. It runs on a GPU where JAX finds one. Nothing that scores imports this module."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal

import numpy as np

from malsieve.core.extras import needs_extra
from malsieve.core.progress import Progress, silent
from malsieve.learn.nets.batches import Batch
from malsieve.learn.nets.forward import Array, Forward, Weights

with needs_extra("train"):
    import jax
    import jax.numpy as jnp
    import optax

OPTIMISERS = {"adadelta": optax.adadelta(1.0, rho=0.95, eps=1e-6), "adam": optax.adam(0.01)}


@dataclass(frozen=True)
class Objective:
    """Cross-entropy, plus `decay` times half the squared weights."""

    forward: Forward
    exclusive: bool  # a softmax over the outputs, or else a sigmoid on each
    decay: float = 0.0

    def __call__(self, weights: Weights, batch: Batch) -> Array:
        logits = self.forward(jnp, weights, batch.inputs)
        if self.exclusive:
            losses = -batch.targets * jax.nn.log_softmax(logits)
        else:
            losses = optax.sigmoid_binary_cross_entropy(logits, batch.targets)
        loss = (batch.emphasis * losses).sum(axis=1).mean()
        if self.decay:
            loss += (
                self.decay / 2 * sum((w**2).sum() for name, w in weights.items() if name.endswith("weight"))
            )
        return loss


def train(
    objective: Objective,
    weights: Weights,
    batches: Iterable[Batch],
    steps: int,
    optimiser: Literal["adadelta", "adam"],
    progress: Progress = silent,
    stage: str = "Training the network",
) -> Weights:
    """The weights after `steps` batches, averaged over the later steps.

    The average (Shamir and Zhang, 2013) takes out the noise of the last few batches, so that no rows need
    be held back to choose a step to stop at.
    """
    average, state = weights, OPTIMISERS[optimiser].init(weights)
    for done, batch in enumerate(islice(batches, steps)):
        share = 4 / (done + 4)
        weights, average, state = _step(objective, optimiser, weights, average, state, batch, share)
        if done % 50 == 0:
            # Without a wait, batches pile up in memory ahead of the device.
            next(iter(weights.values())).block_until_ready()
            progress(stage, done, steps)
    return {name: np.array(value) for name, value in average.items()}


@partial(jax.jit, static_argnums=(0, 1))
def _step(
    objective: Callable[[Weights, Batch], Array],
    optimiser: str,
    weights: Weights,
    average: Weights,
    state: Any,
    batch: Batch,
    share: float,
) -> tuple[Weights, Weights, Any]:
    updates, state = OPTIMISERS[optimiser].update(jax.grad(objective)(weights, batch), state, weights)
    weights = optax.apply_updates(weights, updates)
    return weights, optax.incremental_update(weights, average, share), state
