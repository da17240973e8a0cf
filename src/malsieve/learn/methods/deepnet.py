"""The deep network of Wang (Baidu, 2016), for any table."""

from typing import ClassVar, Self

import numpy as np

from malsieve.learn.method import Lesson
from malsieve.learn.nets import forward
from malsieve.learn.nets.batches import Batch, batches
from malsieve.learn.nets.inputs import Inputs
from malsieve.learn.nets.network import Network
from malsieve.learn.nets.normalise import TECHNIQUES
from malsieve.learn.table import Table

_MANY_ROWS = 20_000


class DeepNet(Network):
    forward = forward.deep
    options: ClassVar = {
        "passes": f"passes over the data (20, or 8 from {_MANY_ROWS:,} rows)",
        "normalise": f"for continuous columns: {', '.join(TECHNIQUES)} (auto chooses for each by its shape)",
        "autoencoder": f"passes that pre-train the binary branch, or 0 (3, or 1 from {_MANY_ROWS:,} rows)",
    }

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        from malsieve.learn.nets.training import Objective, train

        size, passes, pretraining = (32, 20.0, 3.0) if table.size < _MANY_ROWS else (256, 8.0, 1.0)
        passes, pretraining = lesson.positive("passes", passes), lesson.number("autoencoder", pretraining)
        inputs = Inputs.fit(table, lesson.features, lesson.choice("normalise", TECHNIQUES))
        split, binary = inputs.continuous, inputs.width - inputs.continuous
        classes = max(lesson.outputs, 2)
        rng = np.random.default_rng(lesson.seed)
        stream = batches(inputs.read(table), lesson, classes, size, rng)
        weights = forward.glorot(forward.deep_shapes(split, binary, classes), rng)

        def steps(passes: float) -> int:
            return int(np.ceil(passes * table.size / size))

        if binary and pretraining:
            rebuilding = (Batch(batch.inputs[:, split:], batch.inputs[:, split:]) for batch in stream)
            learned = train(
                Objective(forward.autoencoder, exclusive=False),
                forward.glorot(forward.autoencoder_shapes(binary), rng),
                rebuilding,
                steps(pretraining),
                "adadelta",
                lesson.progress,
                "Training the autoencoder",
            )
            weights |= {name: learned[name] for name in learned.keys() & weights.keys()}
        objective = Objective(forward.deep, exclusive=True)
        weights = train(objective, weights, stream, steps(passes), "adadelta", lesson.progress)
        if lesson.target == "label":  # a softmax over two outputs is the sigmoid of their difference
            weights |= {name: np.diff(weights[name]) for name in ("output.weight", "output.bias")}
        return cls(inputs, weights)


METHOD = DeepNet
