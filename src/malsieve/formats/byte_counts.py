"""How often each byte value occurs, in any stretch of a file, from one pass over it."""

from dataclasses import dataclass
from math import isqrt

import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.formats.sample import Data, Sample
from malsieve.formats.span import Span

BLOCK = 1024

Bytes = NDArray[np.uint8]
Counts = NDArray[np.int64]


def as_array(data: Data) -> Bytes:
    """Always read-only, so that kernels have one signature. Do not keep it: it holds a mapping open."""
    return np.frombuffer(memoryview(data).toreadonly(), np.uint8)


@kernel(_nrt=False)
def read_u32(data: Bytes, offset: int) -> int:
    """Little-endian, for use in other kernels."""
    word = data[offset:]
    return int(np.int64(word[0]) | word[1] << 8 | word[2] << 16 | word[3] << 24)


@dataclass(frozen=True)
class ByteCounts:
    """A span costs two strides at most, however long it is: a file may declare thousands of sections."""

    data: Data
    total: Counts
    nibbles: NDArray[np.uint16]  # for each block, the counts of the upper four bits
    stride: int
    checkpoints: Counts  # row `i` counts the first `i * stride` bytes

    def histogram(self, span: Span | None = None) -> Counts:
        if span is None:
            return self.total
        counts = np.zeros(256, np.int64)
        _count_span(as_array(self.data), self.checkpoints, self.stride, span.start, span.end, counts)
        return counts

    def entropy(self, span: Span | None = None) -> float:
        """Shannon entropy in bits per byte."""
        return entropy(self.histogram(span))

    def profile(self, points: int = 512) -> list[tuple[int, float]]:
        """The offset and entropy of at most `points` windows that cover the file."""
        size = len(self.data)
        window = max(256, -(-size // points))
        return [(start, self.entropy(Span.within(size, start, window))) for start in range(0, size, window)]


def count_bytes(sample: Sample) -> ByteCounts:
    size = len(sample.data)
    # Checkpoints cost size / stride and a span costs a stride, so the best stride grows as the size's root.
    stride = BLOCK * (1 + isqrt(size) // 256)
    nibbles = np.empty((-(-size // BLOCK), 16), np.uint16)
    checkpoints = np.empty((1 + -(-size // stride), 256), np.int64)
    checkpoints[0] = 0
    _count_blocks(as_array(sample.data), stride, np.zeros(4 * 256, np.uint16), nibbles, checkpoints)
    return ByteCounts(sample.data, checkpoints[-1], nibbles, stride, checkpoints)


@kernel()
def entropy(counts: Counts) -> float:
    total = 0
    for count in counts:
        total += count
    bits = 0.0
    for count in counts:
        if count:
            bits -= count / total * np.log2(count / total)
    return bits


@kernel()
def _count_blocks(
    data: Bytes, stride: int, lanes: NDArray[np.uint16], nibbles: NDArray[np.uint16], checkpoints: Counts
) -> None:
    for number in range(len(nibbles)):
        block = data[number * BLOCK : (number + 1) * BLOCK]
        # Four tables in turn, or a run of equal bytes would wait on a single counter.
        for i in range(len(block) // 4):
            lanes[block[4 * i]] += 1
            lanes[256 + block[4 * i + 1]] += 1
            lanes[512 + block[4 * i + 2]] += 1
            lanes[768 + block[4 * i + 3]] += 1
        for i in range(len(block) & ~3, len(block)):
            lanes[block[i]] += 1
        for value in range(256):
            lanes[value] += lanes[256 + value] + lanes[512 + value] + lanes[768 + value]
        for nibble in range(16):
            count = 0
            for value in range(16):
                count += lanes[16 * nibble + value]
            nibbles[number, nibble] = count
        row, within = divmod(number * BLOCK, stride)
        before, after = checkpoints[row], checkpoints[row + 1]
        if within:
            for value in range(256):
                after[value] += lanes[value]
        else:
            for value in range(256):
                after[value] = before[value] + lanes[value]
        for i in range(4 * 256):
            lanes[i] = 0


@kernel()
def _count_span(data: Bytes, checkpoints: Counts, stride: int, start: int, end: int, counts: Counts) -> None:
    """The counts up to `end` less those up to `start`, each corrected from the nearest checkpoint."""
    for edge, sign in ((end, 1), (start, -1)):
        edge = max(0, min(edge, len(data)))
        row = (edge + stride // 2) // stride
        for value in range(256):
            counts[value] += sign * checkpoints[row, value]
        for byte in data[row * stride : edge]:
            counts[byte] += sign
        for byte in data[edge : row * stride]:
            counts[byte] -= sign
