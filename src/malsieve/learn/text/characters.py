"""Many texts as one array of characters, and the small alphabet in which words are spelt."""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

OTHER = 128
"""The code of every character beyond ASCII."""
CODES = OTHER + 1

BREAK, DIGIT, HYPHEN, FOREIGN = 0, 27, 28, 29
SYMBOLS = 30
LETTERS = np.arange(1, 27)

SYMBOL_OF = np.full(CODES, BREAK, np.uint8)
"""Case is folded and the digits are one symbol. Spaces, dots and other marks break words."""
SYMBOL_OF[list(string.ascii_lowercase.encode())] = SYMBOL_OF[list(string.ascii_uppercase.encode())] = LETTERS
SYMBOL_OF[list(string.digits.encode())] = DIGIT
SYMBOL_OF[ord("-")] = HYPHEN
SYMBOL_OF[OTHER] = FOREIGN

_PUNYCODE = re.compile(r"xn--(?<![a-z0-9]xn--)([a-z0-9-]{1,59})(?![a-z0-9-])", re.IGNORECASE | re.ASCII)


class Characters(NamedTuple):
    """Text `i` is `codes[offsets[i]:offsets[i + 1]]`."""

    codes: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        texts = [as_read(text) if "--" in text else text for text in texts]
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        offsets = np.zeros(len(texts) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
        return cls(np.minimum(points, OTHER).astype(np.uint8), offsets)

    @property
    def rows(self) -> NDArray[np.intp]:
        """For each character, its text's number."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))


def as_read(text: str) -> str:
    """With international domain names in their own script.

    >>> as_read("www.xn--mnchen-3ya.de")
    'www.münchen.de'
    """
    return _PUNYCODE.sub(_decoded, text)


def _decoded(label: re.Match[str]) -> str:
    try:
        name = label[1].encode().decode("punycode")
    except UnicodeError:
        return label[0]
    return label[0] if name.isascii() else name


def symbols_of(letters: str) -> NDArray[np.uint8]:
    return SYMBOL_OF[list(letters.encode())]


VOWELS = symbols_of("aeiouy")
CONSONANTS = np.setdiff1d(LETTERS, VOWELS)
