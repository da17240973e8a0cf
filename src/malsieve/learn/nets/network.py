"""What the network methods share once they are trained. It needs numpy alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from malsieve.learn.encoder import Encoder
from malsieve.learn.method import Contribution, Method
from malsieve.learn.nets.forward import Forward, Weights
from malsieve.learn.nets.inputs import Inputs, dense_rows
from malsieve.learn.odds import to_scores
from malsieve.learn.table import Table
from malsieve.learn.tensors import pack

_FILE = "network.safetensors"
_BLOCK = 512  # rows at a time


@dataclass(frozen=True)
class Network(Method):
    input_layer: Inputs
    weights: Weights

    forward: ClassVar[Forward]

    def score(self, table: Table) -> NDArray[np.float64]:
        return to_scores(self.margins(table))

    def margins(self, table: Table) -> NDArray[np.float64]:
        matrix = self.input_layer.read(table)
        blocks = np.split(np.arange(table.size), range(_BLOCK, table.size, _BLOCK))
        return np.concatenate([self._run(dense_rows(matrix, rows)) for rows in blocks])

    def explain(self, table: Table) -> list[Contribution]:
        """How far the log-odds fall when a flag or token is cleared, or a number is put at its median."""
        first = np.array([0])
        row = dense_rows(self.input_layer.read(table.take(first)), first)
        telling = np.flatnonzero(row[0] != self.input_layer.at_rest)
        variants = row.repeat(len(telling) + 1, axis=0)
        variants[np.arange(len(telling)), telling] = self.input_layer.at_rest[telling]
        margins = self._run(variants)
        winner = margins[:, margins[-1].argmax()]
        drops = np.zeros(self.input_layer.width)
        drops[telling] = winner[-1] - winner[:-1]
        return self.input_layer.contributions(drops)

    def encoding(self) -> Encoder:
        return self.input_layer.encoder

    def _run(self, rows: NDArray[np.float32]) -> NDArray[np.float64]:
        """Summed in double precision and then rounded, so that a row scores the same in any company.

        Many files raise the very same flags, and a last digit would take them all across a threshold.
        """
        logits = type(self).forward(np, self._precise_weights, rows.astype(np.float64))
        return np.asarray(logits.astype(np.float32), np.float64)

    @cached_property
    def _precise_weights(self) -> Weights:
        return {name: weight.astype(np.float64) for name, weight in self.weights.items()}

    def save(self, folder: Path) -> None:
        self.input_layer.save(folder)
        (folder / _FILE).write_bytes(pack(self.weights))

    @classmethod
    def load(cls, folder: Path) -> Self:
        network = cls(Inputs.load(folder), load_file(folder / _FILE))
        # Weights of the wrong shape fail now, and not in a scan.
        network._run(network.input_layer.at_rest[None])
        return network
