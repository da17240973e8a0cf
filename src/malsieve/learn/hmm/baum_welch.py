"""Baum-Welch over many sequences, from many starting points at once."""

import numpy as np

from malsieve.learn.hmm.bank import Bank, Block, across_cores
from malsieve.learn.hmm.sequences import Sequences
from malsieve.learn.table import Floats

LEAST_GAIN = 1e-6  # per symbol
FLOOR = 1e-60  # keeps vanishing probabilities from turning subnormal, which CPUs are slow at


def baum_welch(starts: Bank, sequences: Sequences, most: int = 800, least: int = 50) -> Bank:
    """Every model improved for up to `most` rounds.

    It stops once none gains, but not within `least` rounds: a near-uniform start is flat at first.
    """
    starts.check(sequences.symbols)
    enough = LEAST_GAIN * sequences.lengths.sum()

    def improve(block: Block) -> Bank:
        before = np.array(-np.inf)
        for done in range(1, most + 1):
            counts, likelihoods, _ = block.expect(sequences)
            for part, old, axis in zip(counts, block, (0, 1, 0), strict=True):
                _to_probabilities(part, old, axis)
            block = counts
            if done >= least and (likelihoods - before).max() < enough:
                break
            before = likelihoods
        return Bank.unpacked(block)

    return Bank.joined(across_cores(improve, starts.blocks)).take(range(len(starts)))


def likeliest(bank: Bank, sequences: Sequences) -> Bank:
    """The one model that explains the sequences best."""
    return bank.take([int(bank.log_likelihoods(sequences).sum(axis=0).argmax())])


def _to_probabilities(counts: Floats, old: Floats, axis: int) -> None:
    """In place. A row with no counts keeps its old values."""
    totals = counts.sum(axis=axis, keepdims=True)
    counts /= np.where(totals > 0, totals, 1)
    if not totals.all():
        np.copyto(counts, old, where=totals == 0)
    np.maximum(counts, FLOOR, out=counts)
