"""Hidden Markov models of one shape, which are scored and trained side by side."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeVar

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from malsieve.learn.hmm import kernels
from malsieve.learn.hmm.kernels import Symbols
from malsieve.learn.hmm.lanes import LANES, aligned_zeros
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.table import Floats

T = TypeVar("T")
R = TypeVar("R")

SYMBOLS_PER_TASK = 500_000


def across_cores(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The kernels release the GIL, so threads will do. NUMBA_NUM_THREADS limits them."""
    threads = min(len(items), numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
    if threads <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def normalised(rows: Floats) -> Floats:
    return np.asarray(rows / rows.sum(axis=-1, keepdims=True))


class Block(NamedTuple):
    """`LANES` models in the layout of the kernels."""

    start: Floats
    transitions: Floats
    emissions: Floats

    @classmethod
    def empty(cls, states: int, symbols: int) -> Self:
        return cls(aligned_zeros(states), aligned_zeros(states, states), aligned_zeros(symbols, states))

    def log_likelihoods(self, sequences: Sequences) -> Floats:
        likelihoods = np.zeros((len(sequences), LANES))
        alpha, scales = aligned_zeros(2, len(self.start)), aligned_zeros(2)
        kernels.forward(*self, sequences.symbols, sequences.spans, alpha, scales, 1, likelihoods)
        return likelihoods

    def expect(self, sequences: Sequences) -> tuple["Block", Floats, Floats]:
        """The expected counts, each lane's log-likelihood, and the last sequence's posteriors."""
        symbols, states, _ = self.emissions.shape
        counts, likelihoods = Block.empty(states, symbols), np.zeros((1, LANES))
        longest = int(sequences.lengths.max())
        alpha, scales, beta = aligned_zeros(longest, states), aligned_zeros(longest), aligned_zeros(2, states)
        for span in sequences.spans[sequences.lengths > 0]:
            sequence = sequences.symbols[span[0] : span[1]]
            kernels.forward(*self, sequences.symbols, span[None], alpha, scales, -1, likelihoods)
            kernels.backward(*self[1:], sequence, alpha, scales, beta, *counts[1:])
            counts.start[:] += alpha[0]
        counts.transitions[:] *= self.transitions
        return counts, likelihoods[0], alpha


@dataclass(frozen=True)
class Bank:
    """K models with N states and M symbols each. Every row along the last axis sums to 1."""

    start: Floats  # (K, N)
    transitions: Floats  # (K, N, N)
    emissions: Floats  # (K, N, M)

    def __post_init__(self) -> None:
        models, states, _ = self.emissions.shape
        shapes = self.start.shape, self.transitions.shape
        if not states or shapes != ((models, states), (models, states, states)):
            raise ValueError("the parts of these HMMs do not fit together")

    @classmethod
    def single(cls, start: ArrayLike, transitions: ArrayLike, emissions: ArrayLike) -> Self:
        return cls(*(np.array([part], np.float64) for part in (start, transitions, emissions)))

    @classmethod
    def near_uniform(cls, models: int, states: int, symbols: int, random: np.random.Generator) -> Self:
        """Starting points for training. States that start out identical would stay so."""
        shapes = (states,), (states, states), (states, symbols)
        return cls(*(normalised(random.uniform(0.9, 1.1, (models, *shape))) for shape in shapes))

    @classmethod
    def joined(cls, banks: Iterable["Bank"]) -> Self:
        return cls(*map(np.concatenate, zip(*(bank.parts for bank in banks), strict=True)))

    @classmethod
    def unpacked(cls, block: Block) -> Self:
        return cls(block.start.T, block.transitions.transpose(2, 0, 1), block.emissions.T)

    def __len__(self) -> int:
        return len(self.start)

    @property
    def parts(self) -> tuple[Floats, Floats, Floats]:
        return self.start, self.transitions, self.emissions

    def take(self, models: Sequence[int] | NDArray[np.intp]) -> "Bank":
        return Bank(*(part[np.asarray(models, np.intp)] for part in self.parts))

    def smoothed(self, share: float = 1e-4) -> "Bank":
        """With `share` of each row spread evenly, so that nothing is impossible."""
        return Bank(*((1 - share) * part + share / part.shape[-1] for part in self.parts))

    def widened(self, states: int) -> "Bank":
        """The same models with more states, which are never entered."""
        copied = np.minimum(np.arange(states), self.start.shape[1] - 1)
        real = copied == np.arange(states)
        transitions = self.transitions[:, copied][:, :, copied] * real
        return Bank(self.start[:, copied] * real, transitions, self.emissions[:, copied])

    @cached_property
    def blocks(self) -> list[Block]:
        """Copies of the last model fill the lanes that are left over."""
        blocks = []
        for first in range(0, len(self), LANES):
            some = self.take(np.minimum(np.arange(first, first + LANES), len(self) - 1))
            block = Block.empty(*self.emissions.shape[1:])
            for view, part in zip(Bank.unpacked(block).parts, some.parts, strict=True):
                view[:] = part
            blocks.append(block)
        return blocks

    def check(self, symbols: Symbols) -> None:
        if symbols.size and symbols.view(np.uint32).max() >= self.emissions.shape[2]:
            raise ValueError("a symbol is outside the alphabet of these HMMs")

    def log_likelihoods(self, sequences: Sequences) -> Floats:
        """log P of each sequence (rows) under each model (columns)."""
        self.check(sequences.symbols)
        blocks = self.blocks
        tasks = np.array_split(np.arange(len(sequences)), 1 + sequences.lengths.sum() // SYMBOLS_PER_TASK)

        def score(rows: NDArray[np.intp]) -> Floats:
            return np.hstack([block.log_likelihoods(sequences.take(rows)) for block in blocks])

        return np.vstack(across_cores(score, tasks))[:, : len(self)]

    def llpo(self, sequences: Sequences) -> Floats:
        """Log-likelihood per opcode, which compares between lengths. An empty sequence has 0."""
        return self.log_likelihoods(sequences) / np.maximum(sequences.lengths, 1)[:, None]

    def posteriors(self, sequence: ArrayLike) -> Floats:
        """(T, N): the chance of each state at each step, under the first model. Its argmax decodes."""
        sequences = Sequences.of([sequence])
        self.check(sequences.symbols)
        return self.blocks[0].expect(sequences)[2][:, :, 0]

    def viterbi(self, sequence: ArrayLike) -> tuple[Symbols, float]:
        """The first model's likeliest path, and its log-probability. Ties go to the lowest state."""
        symbols = np.ascontiguousarray(sequence, np.int32)
        self.check(symbols)
        path = np.empty_like(symbols)
        with np.errstate(divide="ignore"):
            start, transitions, emissions = (np.log(part[0], order="C") for part in self.parts)
        return path, kernels.viterbi(start, transitions, emissions, symbols, path) if len(path) else 0.0
