"""Byte values against the entropy of their surroundings (Saxe and Berlin, 2015)."""

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.formats.byte_counts import BLOCK, ByteCounts, Counts

WINDOW = 2 * BLOCK
_SHARES = np.arange(1, WINDOW + 1, dtype=np.float32) / WINDOW
_TERMS = np.concatenate([np.zeros(1, np.float32), -_SHARES * np.log2(_SHARES)])  # by count


def byte_entropy_histogram(counts: ByteCounts) -> Counts:
    """16 entropy bands by 16 ranges of byte values, over windows that overlap by half."""
    whole_blocks = len(counts.data) // BLOCK
    if whole_blocks >= 2:
        blocks = counts.nibbles[:whole_blocks]
    else:  # one short window, whose shares are still those of a full one
        blocks = np.zeros((2, 16), np.uint16)
        blocks[: len(counts.nibbles)] = counts.nibbles
    histogram = np.zeros(256, np.int64)
    _add_windows(blocks, _TERMS, np.empty(16, np.float32), histogram)
    return histogram


@kernel(_nrt=False)
def _add_windows(
    blocks: NDArray[np.uint16], terms: NDArray[np.float32], found: NDArray[np.float32], histogram: Counts
) -> None:
    for number in range(len(blocks) - 1):
        size = 0
        for nibble in range(16):
            count = blocks[number, nibble] + blocks[number + 1, nibble]
            found[size] = terms[count]
            size += count > 0
        band = min(int(_sum_as_numpy(found, size) * 4), 15)
        for nibble in range(16):
            histogram[16 * band + nibble] += blocks[number, nibble] + blocks[number + 1, nibble]


@kernel(inline="always")
def _sum_as_numpy(terms: NDArray[np.float32], size: int) -> np.float32:
    """In numpy's order, since float32 rounding decides the band of a window that lies on an edge."""
    total, summed = np.float32(0), size & ~7
    if summed == 16:
        for i in range(8):
            terms[i] += terms[8 + i]
    if summed:
        total = ((terms[0] + terms[1]) + (terms[2] + terms[3])) + (
            (terms[4] + terms[5]) + (terms[6] + terms[7])
        )
    for i in range(summed, size):
        total += terms[i]
    return total
