"""Generic rules of well-formed text (Kaspersky Lab, 2016): the baseline that learning has to beat."""

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.text.characters import BREAK, CONSONANTS, DIGIT, HYPHEN, LETTERS, SYMBOL_OF, Characters

FLAGS_AT = 2  # broken rules
LONGEST_WORD, MOST_CONSONANTS = 20, 5


def broken_rules(texts: Characters) -> NDArray[np.int64]:
    """How many of these a text has: an overlong word, a capital or digit in a word, a run of consonants."""
    ends = texts.offsets[1:]
    codes = np.insert(texts.codes, ends, ord(" "))
    starts = texts.offsets[:-1] + np.arange(len(ends))
    symbols = SYMBOL_OF[codes]
    is_letter, is_digit = _among(symbols, LETTERS), symbols == DIGIT
    is_capital = is_letter & (codes <= ord("Z"))
    misplaced = (
        (is_capital & np.roll(is_letter & ~is_capital, 1))
        | (is_digit & np.roll(is_letter, 1))
        | (is_letter & np.roll(is_digit, 1))
    )
    overlong = _runs((symbols > BREAK) & (symbols < HYPHEN), LONGEST_WORD + 1)
    vowelless = _runs(_among(symbols, CONSONANTS), MOST_CONSONANTS + 1)
    broken = [np.logical_or.reduceat(places, starts) for places in (overlong, misplaced, vowelless)]
    return np.asarray(np.sum(broken, axis=0))


def _among(symbols: NDArray[np.uint8], chosen: NDArray[np.integer]) -> NDArray[np.bool_]:
    return np.isin(np.arange(256), chosen)[symbols]


def _runs(holds: NDArray[np.bool_], length: int) -> NDArray[np.bool_]:
    """Where `holds` has been true for this many places in a row."""
    runs = holds.copy()
    for back in range(1, length):
        runs[back:] &= holds[:-back]
    runs[: length - 1] = False
    return runs
