"""The hashing trick, with the buckets and signs of scikit-learn's FeatureHasher."""

from collections.abc import Sequence

import msgspec
import numpy as np
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.formats.byte_counts import Bytes, read_u32

Keys = Sequence[tuple[str, Sequence[str]]]
"""Groups of keys: a prefix, and the endings that follow it."""

SHAPE = np.dtype(
    [("start", np.int64), ("width", np.int64), ("signed", np.bool_), ("weighted", np.bool_)], align=True
)
_MASK = 0xFFFF_FFFF
_NO_POSITIONS = np.zeros(0, np.int64)
_pack = msgspec.msgpack.Encoder().encode  # by far the quickest way to hand many strings to a kernel


def add_hashed(
    sums: NDArray[np.float64], shapes: NDArray[np.void], blocks: Sequence[Keys], weights: Sequence[float]
) -> None:
    """Add each block's keys to its place in `sums`. Keys of weighted blocks take `weights` in turn."""
    _add(np.frombuffer(_pack(blocks), np.uint8), shapes, np.array(weights, np.float64), sums, _NO_POSITIONS)


def buckets_of(keys: Sequence[str], width: int) -> list[int]:
    buckets = np.zeros(len(keys), np.int64)
    shapes = np.array([(0, width, False, False)], SHAPE)
    _add(np.frombuffer(_pack([[("", keys)]]), np.uint8), shapes, np.zeros(0), np.zeros(width), buckets)
    return list(buckets.tolist())


@kernel(_nrt=False)
def _add(
    packed: Bytes,
    shapes: NDArray[np.void],
    weights: NDArray[np.float64],
    sums: NDArray[np.float64],
    positions: NDArray[np.int64],
) -> None:
    number = weighted = 0
    _, at = _read_length(packed, 0)
    for block in range(len(shapes)):
        shape = shapes[block]
        groups, at = _read_length(packed, at)
        for _ in range(groups):
            at, prefix = _absorb(packed, at + 1, (0, 0, 0))  # one byte opens the pair
            endings, at = _read_length(packed, at)
            for _ in range(endings):
                at, key = _absorb(packed, at, prefix)
                hashed = _finish(key)
                position = shape.start + np.uint32(abs(hashed)) % np.uint32(shape.width)
                weight = 1.0
                if shape.weighted and weighted < len(weights):
                    weight = weights[weighted]
                    weighted += 1
                sums[position] += -weight if shape.signed and hashed < 0 else weight
                if number < len(positions):
                    positions[number] = position
                number += 1


@kernel(_nrt=False)
def _read_length(packed: Bytes, at: int) -> tuple[int, int]:
    """The length of a MessagePack array or string, and where its contents start."""
    tag = packed[at]
    if tag < 0xC0:
        return tag & (0x0F if tag < 0xA0 else 0x1F), at + 1
    size = 1 if tag == 0xD9 else 4 if tag & 1 else 2
    length = 0
    for i in range(size):
        length = length << 8 | packed[at + 1 + i]
    return length, at + 1 + size


Murmur = tuple[int, int, int]
"""MurmurHash3 under way: its state, the bytes that do not yet fill a word, and the length so far."""


@kernel(_nrt=False)
def _absorb(packed: Bytes, at: int, murmur: Murmur) -> tuple[int, Murmur]:
    """Hash on through the string at `at`, and return where it ends."""
    state, pending, total = murmur
    length, at = _read_length(packed, at)
    end, held = at + length, 8 * (total & 3)
    while at + 4 <= end:
        pending |= read_u32(packed, at) << held
        state, pending, at = _mixed(state, pending), pending >> 32, at + 4
    while at < end:
        pending |= packed[at] << held
        held, at = held + 8, at + 1
    if held >= 32:
        state, pending = _mixed(state, pending), pending >> 32
    return end, (state, pending, total + length)


@kernel(_nrt=False)
def _finish(murmur: Murmur) -> int:
    state, pending, total = murmur
    state ^= _scrambled(pending) ^ total
    state = (state ^ state >> 16) * 0x85EB_CA6B & _MASK
    state = (state ^ state >> 13) * 0xC2B2_AE35 & _MASK
    return int(np.int64(np.int32(state ^ state >> 16)))


@kernel(inline="always")
def _mixed(state: int, word: int) -> int:
    state ^= _scrambled(word)
    return ((state << 13 | state >> 19) * 5 + 0xE654_6B64) & _MASK


@kernel(inline="always")
def _scrambled(word: int) -> int:
    word = word * 0xCC9E_2D51 & _MASK
    return (word << 15 | word >> 17) * 0x1B87_3593 & _MASK
