"""How likely a word is as a clean name, and as the work of each of several sources of gibberish.

A ratio against the gibberish seen in training finds only more of the same. So clean spelling is modelled
closely, from the three symbols before each, and is set against sources that need no examples.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.table import Floats
from malsieve.learn.text.characters import (
    BREAK,
    CONSONANTS,
    DIGIT,
    FOREIGN,
    HYPHEN,
    LETTERS,
    SYMBOL_OF,
    SYMBOLS,
    VOWELS,
    Characters,
    symbols_of,
)

ORDER = 4
STEPS_PER_NAT = 16  # surprises are stored as bytes

SOURCES = (
    "like known gibberish",
    "random letters",
    "random letters and digits",
    "random hexadecimal",
    "random syllables",
)

_DISCOUNT = 0.9
_ENDING = 1 / 12  # a source's chance to end the word at each step
_STRAY = 1e-4  # its chance of any symbol that it does not use


class Stretches(NamedTuple):
    """Each text's least natural part."""

    log_odds: Floats  # of its likeliest source against clean spelling
    source: NDArray[np.int64]
    start: NDArray[np.int64]
    stop: NDArray[np.int64]
    longest_word: NDArray[np.int64]


def count_grams(texts: Characters, weights: Floats) -> Floats:
    """Runs of ORDER symbols, where a word follows breaks and ends in one. Shape (SYMBOLS,) * ORDER."""
    ends = texts.offsets[1:]
    symbols = np.insert(SYMBOL_OF[texts.codes], ends, BREAK).astype(np.intp)
    weights = np.repeat(weights, np.diff(texts.offsets) + 1)
    grams, in_word = symbols.copy(), np.ones(len(symbols), bool)
    for back in range(1, ORDER):
        earlier = np.roll(symbols, back)
        in_word &= earlier != BREAK
        grams += np.where(in_word, earlier, BREAK) * SYMBOLS**back
    counts = np.bincount(grams, weights * (grams != BREAK), SYMBOLS**ORDER)
    return counts.reshape((SYMBOLS,) * ORDER).astype(np.float64)


def clean_surprises(grams: Floats) -> NDArray[np.uint8]:
    """-log P(symbol | those before it), smoothed as by Kneser and Ney. It is 0 in and after other scripts."""
    steps = np.minimum(np.rint(-np.log(_smoothed(grams)) * STEPS_PER_NAT), 255).astype(np.uint8)
    for axis in range(ORDER):
        np.moveaxis(steps, axis, 0)[FOREIGN] = 0
    return np.asarray(steps)


def source_logs(gibberish_grams: Floats) -> Floats:
    """log P(symbol | the one before it), with shape (SYMBOLS, SYMBOLS, SOURCES)."""
    letters, with_digits, hexadecimal, syllables = np.zeros((4, SYMBOLS, SYMBOLS))
    letters[:, LETTERS] = with_digits[:, LETTERS] = hexadecimal[:, symbols_of("abcdef")] = 1
    with_digits[:, DIGIT] = hexadecimal[:, DIGIT] = 10
    syllables[:, LETTERS] = 0.1
    syllables[np.ix_(CONSONANTS, VOWELS)] = 3
    syllables[np.ix_(VOWELS, CONSONANTS)] = 1
    known = gibberish_grams.sum(axis=tuple(range(ORDER - 2))) + 1
    shares = np.stack([known, letters, with_digits, hexadecimal, syllables], axis=-1)
    shares[:, [BREAK, HYPHEN, FOREIGN]] = 0
    chances = np.maximum(shares / shares.sum(axis=1, keepdims=True) * (1 - _ENDING), _STRAY)
    chances[:, BREAK] = _ENDING
    return np.asarray(np.log(chances))


def find_stretches(texts: Characters, surprises: NDArray[np.uint8], sources: Floats) -> Stretches:
    from malsieve.learn.text.kernels import least_natural

    log_odds, found = least_natural(texts.codes, texts.offsets, surprises.ravel(), sources)
    return Stretches(log_odds, *found)


def _smoothed(counts: Floats) -> Floats:
    """Each count gives up a little to the model with one symbol less of context."""
    shorter = (
        _smoothed(np.minimum(counts, 1).sum(axis=0)) if counts.ndim > 1 else np.full(SYMBOLS, 1 / SYMBOLS)
    )
    kept = np.maximum(counts - _DISCOUNT, 0)
    spare = (counts - kept).sum(axis=-1, keepdims=True) + 1
    return np.asarray((kept + spare * shorter) / (kept.sum(axis=-1, keepdims=True) + spare))
