"""The loops over characters. Codes are at most OTHER, and the tables' shapes are checked on loading."""

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.learn.table import Floats
from malsieve.learn.text.characters import (
    BREAK,
    CONSONANTS,
    DIGIT,
    FOREIGN,
    HYPHEN,
    OTHER,
    SYMBOL_OF,
    SYMBOLS,
)
from malsieve.learn.text.rules import LONGEST_WORD, MOST_CONSONANTS
from malsieve.learn.text.spelling import ORDER, STEPS_PER_NAT

_CONTEXTS = SYMBOLS ** (ORDER - 1)
_CUT_COST = 5.0  # nats, for each end of a stretch that lies inside a word
_PROPER_NAME = 2.5  # nats in favour of a word that starts as in `Reykjavik`
_IS_CONSONANT = np.isin(np.arange(SYMBOLS), CONSONANTS)
_CAPITAL_A, _CAPITAL_Z, _SMALL_A, _SMALL_Z = b"AZaz"


@kernel()
def pair_means(
    codes: NDArray[np.uint8], offsets: NDArray[np.int64], logs: Floats, ratios: Floats, window: int
) -> Floats:
    """By text: the mean of `logs` over its pairs, the least such mean in a window, and that of `ratios`."""
    means = np.full((3, len(offsets) - 1), np.nan)
    recent = np.zeros(window)
    for row in range(len(offsets) - 1):
        count, slot, total, ratio, in_window, worst = 0, 0, 0.0, 0.0, 0.0, np.inf
        for at in range(offsets[row] + 1, offsets[row + 1]):
            first, second = codes[at - 1], codes[at]
            if first == OTHER or second == OTHER:
                continue
            value = logs[first, second]
            total += value
            ratio += ratios[first, second]
            in_window += value - (recent[slot] if count >= window else 0.0)
            recent[slot] = value
            slot = slot + 1 if slot + 1 < window else 0
            count += 1
            if count >= window:
                worst = min(worst, in_window)
        if count:
            means[0, row] = total / count
            means[1, row] = worst / window if count >= window else total / count
            means[2, row] = ratio / count
    return means


@kernel()
def count_broken_rules(codes: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for row in range(len(counts)):
        word = consonants = 0
        overlong = vowelless = misplaced = after_small = after_letter = after_digit = False
        for code in codes[offsets[row] : offsets[row + 1]]:
            symbol = SYMBOL_OF[code]
            letter, digit = (symbol > BREAK) & (symbol < DIGIT), symbol == DIGIT
            capital = letter & (code <= _CAPITAL_Z)
            word = (word + 1) * (letter | digit)
            consonants = (consonants + 1) * _IS_CONSONANT[symbol]
            overlong |= word > LONGEST_WORD
            vowelless |= consonants > MOST_CONSONANTS
            misplaced |= (capital & after_small) | (digit & after_letter) | (letter & after_digit)
            after_small, after_letter, after_digit = letter & (not capital), letter, digit
        counts[row] = overlong + vowelless + misplaced
    return counts


@kernel()
def least_natural(
    codes: NDArray[np.uint8],
    offsets: NDArray[np.int64],
    surprises: NDArray[np.uint8],
    sources: Floats,
) -> tuple[Floats, NDArray[np.int64]]:
    """The stretch of each text with the greatest sum of log-odds, for any one source (Kadane's algorithm).

    Gives the sums, and the rows: source, start, stop, and the length of the text's longest word.
    """
    best = np.full(len(offsets) - 1, -np.inf)
    found = np.zeros((4, len(offsets) - 1), np.int64)
    sums, starts = np.zeros(sources.shape[2]), np.zeros(sources.shape[2], np.int64)
    for row in range(len(offsets) - 1):
        first, size = offsets[row], offsets[row + 1] - offsets[row]
        context, previous, length, longest, top = 0, BREAK, 0, 0, -np.inf
        sums[:] = -np.inf
        number_end = 0
        for at in range(size + 1):
            symbol = int(SYMBOL_OF[codes[first + at]]) if at < size else BREAK
            if previous == BREAK and at >= number_end and DIGIT <= symbol <= HYPHEN:
                number_end = _number_end(codes, first + at, first + size) - first
            if previous == BREAK and (symbol == BREAK or at < number_end):
                continue
            gram = context * SYMBOLS + symbol
            surprise = surprises[gram] / STEPS_PER_NAT
            if length == 1 and symbol != BREAK and _is_capitalised(codes[first + at - 1], codes[first + at]):
                surprise -= _PROPER_NAME
            opening = 0.0 if previous == BREAK else -_CUT_COST
            closing = 0.0 if symbol == BREAK else -_CUT_COST
            for source in range(len(sums)):
                if sums[source] < opening:
                    sums[source], starts[source] = opening, at
                sums[source] += sources[previous, symbol, source] + surprise
                if sums[source] + closing > top:
                    top = sums[source] + closing
                    found[0, row], found[1, row] = source, starts[source]
                    found[2, row] = at if symbol == BREAK else at + 1
            context = 0 if symbol == BREAK else gram % _CONTEXTS
            length = length + 1 if BREAK < symbol < FOREIGN else 0
            previous, longest = symbol, max(longest, length)
        best[row], found[3, row] = top, longest
    return best, found


@kernel(inline="always")
def _number_end(codes: NDArray[np.uint8], start: int, stop: int) -> int:
    """The end of a word of digits and hyphens, such as a date, which has no spelling. Else `start`."""
    for at in range(start, stop):
        symbol = SYMBOL_OF[codes[at]]
        if symbol != DIGIT and symbol != HYPHEN:
            return at if symbol == BREAK else start
    return stop


@kernel(inline="always")
def _is_capitalised(first: int, second: int) -> bool:
    return _CAPITAL_A <= first <= _CAPITAL_Z and _SMALL_A <= second <= _SMALL_Z
