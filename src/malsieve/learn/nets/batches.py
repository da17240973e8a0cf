"""Mini-batches for training."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.matrix import Matrix
from malsieve.learn.method import Lesson
from malsieve.learn.nets.inputs import dense_rows


class Batch(NamedTuple):
    inputs: NDArray[np.float32]
    targets: NDArray[np.float32]  # shaped as the logits
    emphasis: NDArray[np.float32] | float = 1.0  # on each target


def batches(
    matrix: Matrix, lesson: Lesson, outputs: int, size: int, rng: np.random.Generator
) -> Iterator[Batch]:
    """Endless shuffled passes that visit each row in proportion to its weight. A lone output is class 1."""
    targets = np.eye(max(outputs, 2), dtype=np.float32)[:, -outputs:]
    edges = np.cumsum(np.ones(len(lesson.classes)) if lesson.weights is None else lesson.weights)
    visits = -(-len(edges) // size) * size  # whole batches only: another shape would compile again
    while True:
        points = (np.arange(visits) + rng.random()) * (edges[-1] / visits)
        for rows in rng.permutation(np.searchsorted(edges[:-1], points, side="right")).reshape(-1, size):
            yield Batch(dense_rows(matrix, rows), targets[lesson.classes[rows]])
