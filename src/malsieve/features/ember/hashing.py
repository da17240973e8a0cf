"""The hashing trick, with the buckets and signs of scikit-learn's FeatureHasher."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.formats.byte_counts import Bytes

_MASK = 0xFFFF_FFFF


def hash_keys(keys: Sequence[str]) -> NDArray[np.int64]:
    """Signed 32-bit MurmurHash3. The bucket is the magnitude modulo the width."""
    text = "".join(keys)
    sized = keys if text.isascii() else [key.encode() for key in keys]
    hashes = np.fromiter(map(len, sized), np.int64, len(keys))
    _hash_in_place(np.frombuffer(text.encode(), np.uint8), hashes)
    return hashes


@kernel(_nrt=False)
def _hash_in_place(text: Bytes, lengths: NDArray[np.int64]) -> None:
    at = 0
    for number in range(len(lengths)):
        length = lengths[number]
        state = 0
        for _ in range(length >> 2):
            state ^= _scrambled(text[at] | text[at + 1] << 8 | text[at + 2] << 16 | text[at + 3] << 24)
            state = ((state << 13 | state >> 19) * 5 + 0xE654_6B64) & _MASK
            at += 4
        tail = 0
        for i in range(length & 3):
            tail |= text[at + i] << 8 * i
        at += length & 3
        state ^= _scrambled(tail) ^ length
        state = (state ^ state >> 16) * 0x85EB_CA6B & _MASK
        state = (state ^ state >> 13) * 0xC2B2_AE35 & _MASK
        lengths[number] = np.int32(state ^ state >> 16)


@kernel(inline="always")
def _scrambled(word: int) -> int:
    word = word * 0xCC9E_2D51 & _MASK
    return (word << 15 | word >> 17) * 0x1B87_3593 & _MASK
