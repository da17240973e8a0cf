"""A small network for each family, on the bytes at the entry point (Coates and Leigh, 1995).

It is experimental: one byte more at the start moves every input.
"""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from malsieve.core.errors import MalsieveError
from malsieve.learn.encoder import Encoder
from malsieve.learn.method import Lesson
from malsieve.learn.nets import forward
from malsieve.learn.nets.batches import batches
from malsieve.learn.nets.inputs import Inputs
from malsieve.learn.nets.network import Network
from malsieve.learn.nets.normalise import Normaliser
from malsieve.learn.odds import sigmoid
from malsieve.learn.table import Table

_INPUTS_PER_BYTE = {"bit": 8, "byte": 1}
_BATCH = 32
_OTHERS_PER_MEMBER = 3


class CodeNet(Network):
    forward = forward.per_family
    feature_set = "entry"
    options: ClassVar = {
        "unit": "one input for each bit (4096-64-1), or for each byte (512-22-1)",
        "steps": f"batches of {_BATCH} rows to learn from (1000)",
    }

    @classmethod
    def fit(cls, table: Table, lesson: Lesson) -> Self:
        from malsieve.learn.nets.training import Objective, train

        if table.vector is None or not ((table.vector >= 0) & (table.vector <= 255)).all():
            raise MalsieveError(
                "codenet reads a vector of bytes, as the feature sets entry and entry-masked give."
            )
        steps = lesson.positive("steps", 1000)
        length = table.vector.shape[1]
        every_byte = np.array([[0] * length, [255] * length], np.float32)
        inputs = Inputs(Encoder(vector_width=length), Normaliser.fit(every_byte, "none"))
        width = length * _INPUTS_PER_BYTE[lesson.choice("unit", _INPUTS_PER_BYTE)]
        rng = np.random.default_rng(lesson.seed)
        member, other = _emphasis(lesson)
        stream = batches(inputs.read(table), lesson, lesson.outputs, _BATCH, rng)
        weights = train(
            Objective(forward.per_family, exclusive=False),
            # The pyramid rule, rounded down as in the paper.
            forward.glorot(forward.per_family_shapes(width, math.isqrt(width), lesson.outputs), rng),
            (batch._replace(emphasis=np.where(batch.targets, member, other)) for batch in stream),
            steps,
            "adadelta",
            lesson.progress,
        )
        return cls(inputs, weights)

    def score(self, table: Table) -> NDArray[np.float64]:
        """Each family's network answers for itself, so a row's scores need not sum to 1."""
        return sigmoid(self.margins(table))


def _emphasis(lesson: Lesson) -> NDArray[np.float32]:
    """On each network's own family and on the rest, so that it sees three others for each member."""
    counts = np.bincount(lesson.classes, lesson.weights, minlength=2)
    members = (counts / counts.sum())[-lesson.outputs :].clip(1e-6, 1 - 1e-6)
    evening_out = np.array([1 / members, _OTHERS_PER_MEMBER / (1 - members)])
    return np.asarray(evening_out / (1 + _OTHERS_PER_MEMBER), np.float32)


METHOD = CodeNet
