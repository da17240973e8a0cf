"""The recurrences of Rabiner (1989). All but Viterbi run `LANES` models at once.

With N states and M symbols, the last axis being the lanes: `start` is (N,), `transitions` is (N, N) from and
to, and `emissions` is (M, N). No bounds are checked here: `Bank` does that.

The textbook scales alpha at every step. Any factors will do if beta uses the same ones, so these scale only
near underflow and at the last step, which keeps divisions and logarithms out of the inner loop.
"""

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.learn.hmm.lanes import LANES, load, nears_underflow, store, zeros
from malsieve.learn.table import Floats

Symbols = NDArray[np.int32]


@kernel()
def forward(
    start: Floats,
    transitions: Floats,
    emissions: Floats,
    symbols: Symbols,
    spans: NDArray[np.int64],
    alpha: Floats,
    scales: Floats,
    keep: int,
    likelihoods: Floats,
) -> None:
    """Adds the log-likelihood of each span of `symbols` to its row of `likelihoods`.

    Step `t` lands in row `t & keep` of `alpha` and `scales`: 1 needs two rows, and -1 keeps every step.
    """
    n = len(start)
    for span in range(len(spans)):
        first, length = spans[span, 0], spans[span, 1] - spans[span, 0]
        for t in range(length):
            now, before, emitted = (t & keep) * n, ((t - 1) & keep) * n, symbols[first + t] * n
            total = zeros()
            for to in range(n):
                if t == 0:
                    reach = load(start, to)
                else:
                    reach = load(alpha, before) * load(transitions, to)
                    for source in range(1, n):
                        reach = reach + load(alpha, before + source) * load(transitions, source * n + to)
                reach = reach * load(emissions, emitted + to)
                store(alpha, now + to, reach)
                total = total + reach
            row = t & keep
            if t == length - 1 or nears_underflow(total):
                store(scales, row, total)
                for lane in range(LANES):
                    likelihoods[span, lane] += np.log(scales[row, lane])
                    scales[row, lane] = 1 / max(scales[row, lane], 1e-300)
                for state in range(n):
                    store(alpha, now + state, load(alpha, now + state) * load(scales, row))
            else:
                scales[row, 0] = 0  # marks a step that was not scaled


@kernel()
def backward(
    transitions: Floats,
    emissions: Floats,
    symbols: Symbols,
    alpha: Floats,
    scales: Floats,
    beta: Floats,
    moves: Floats,
    emitted: Floats,
) -> None:
    """After `forward` has kept every step: turns `alpha` into the posteriors, and adds up counts.

    `moves` still lacks its factor `transitions`, which is the same at every step. `beta` is (2, N) scratch.
    """
    n = len(transitions)
    beta[0] = 1
    for t in range(len(symbols) - 1, -1, -1):
        row = symbols[t] * n
        for state in range(n):
            posterior = load(alpha, t * n + state) * load(beta, state)
            store(alpha, t * n + state, posterior)
            store(emitted, row + state, load(emitted, row + state) + posterior)
            onward = load(beta, state) * load(emissions, row + state)
            store(beta, n + state, onward * load(scales, t) if scales[t, 0] else onward)
        for source in range(n if t else 0):
            reach, total = load(alpha, (t - 1) * n + source), zeros()
            for to in range(n):
                move, onward = source * n + to, load(beta, n + to)
                total = total + load(transitions, move) * onward
                store(moves, move, load(moves, move) + reach * onward)
            store(beta, source, total)


@kernel()
def viterbi(start: Floats, transitions: Floats, emissions: Floats, symbols: Symbols, path: Symbols) -> float:
    """One model, as logarithms, with `emissions` (N, M). Fills `path` and returns its log-probability."""
    n = len(start)
    came_from = np.zeros((len(symbols), n), np.int32)
    best, following = start + emissions[:, symbols[0]], np.empty(n)
    for t in range(1, len(symbols)):
        for to in range(n):
            source = 0
            for other in range(1, n):
                if best[other] + transitions[other, to] > best[source] + transitions[source, to]:
                    source = other
            came_from[t, to] = source
            following[to] = best[source] + transitions[source, to] + emissions[to, symbols[t]]
        best, following = following, best
    path[-1] = best.argmax()
    for t in range(len(symbols) - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return float(best[path[-1]])
