"""Generic rules of well-formed text (Kaspersky Lab, 2016): the baseline that learning has to beat."""

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.text.characters import Characters

FLAGS_AT = 2  # broken rules
LONGEST_WORD, MOST_CONSONANTS = 20, 5


def broken_rules(texts: Characters) -> NDArray[np.int64]:
    """How many of these a text has: an overlong word, a capital or digit in a word, a run of consonants."""
    from malsieve.learn.text.kernels import count_broken_rules

    return count_broken_rules(texts.codes, texts.offsets)
