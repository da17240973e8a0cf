"""The HMM core beside hmmlearn, on one core.

usage: python benchmarks/hmm.py
"""

import os

os.environ.update(NUMBA_NUM_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np
from hmmlearn.hmm import CategoricalHMM
from tables import header, row
from timing import cpu_seconds

from malsieve.learn.hmm.bank import Bank
from malsieve.learn.hmm.baum_welch import baum_welch
from malsieve.learn.hmm.sequences import Sequences

SYMBOLS, MODELS, RESTARTS, ROUNDS = 100, 32, 16, 3


def peers(bank):
    for start, transitions, emissions in zip(*bank.parts, strict=True):
        peer = CategoricalHMM(
            len(start),
            n_features=SYMBOLS,
            implementation="scaling",
            init_params="",
            n_iter=ROUNDS,
            tol=-np.inf,
        )
        peer.startprob_, peer.transmat_, peer.emissionprob_ = start, transitions, emissions
        yield peer


def compare(states, sequences, random):
    bank = Bank.near_uniform(MODELS, states, SYMBOLS, random)
    starts, joined = bank.take(range(RESTARTS)), (sequences.symbols[:, None], sequences.lengths)
    jobs = {
        f"score {MODELS} models": (
            MODELS,
            lambda: bank.log_likelihoods(sequences),
            lambda: [peer.score(*joined) for peer in peers(bank)],
        ),
        f"train {RESTARTS} restarts": (
            RESTARTS * ROUNDS,
            lambda: baum_welch(starts, sequences, ROUNDS),
            lambda: [peer.fit(*joined) for peer in peers(starts)],
        ),
    }
    for name, (passes, *works) in jobs.items():
        ours, theirs = (passes * len(sequences.symbols) / min(cpu_seconds(work, 3)) / 1e6 for work in works)
        row(name, states, f"{ours:,.0f}", f"{theirs:.1f}", f"{ours / theirs:.1f}x")


if __name__ == "__main__":
    random = np.random.default_rng(0)
    sequences = Sequences.of(random.integers(SYMBOLS, size=(20, 5000)))
    header("Job", "States", "malsieve, M symbols/s", "hmmlearn, M symbols/s", "Ratio")
    for states in 2, 3, 4, 16:
        compare(states, sequences, random)
