"""A three-layer network that learns the weights of heuristic flags (Coates and Leigh, 1995)."""

from typing import ClassVar, Self

import numpy as np

from malsieve.learn.method import Lesson
from malsieve.learn.nets import forward
from malsieve.learn.nets.batches import batches
from malsieve.learn.nets.inputs import Inputs
from malsieve.learn.nets.network import Network
from malsieve.learn.table import Table

_BATCH = 128


class FlagNet(Network):
    forward = forward.three_layer
    feature_set = "flags"
    options: ClassVar = {
        "hidden": "hidden units (the square root of inputs times outputs)",
        "steps": f"batches of {_BATCH} rows to learn from (3000)",
        "decay": "the penalty on large weights (0.3 divided by the number of rows, and at most 0.001)",
    }

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        from malsieve.learn.nets.training import Objective, train

        inputs = Inputs.fit(table, lesson.features)
        hidden = lesson.positive("hidden", forward.pyramid(inputs.width, lesson.outputs))
        steps = lesson.positive("steps", 3000)
        decay = lesson.number("decay", min(0.3 / table.size, 0.001))
        rng = np.random.default_rng(lesson.seed)
        weights = train(
            Objective(forward.three_layer, exclusive=lesson.outputs > 1, decay=decay),
            forward.glorot(forward.three_layer_shapes(inputs.width, hidden, lesson.outputs), rng),
            batches(inputs.read(table), lesson, lesson.outputs, _BATCH, rng),
            steps,
            "adam",
            lesson.progress,
        )
        return cls(inputs, weights)


METHOD = FlagNet
