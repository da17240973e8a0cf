"""Zip's method 6, from APPNOTE.TXT section 5.3. Info-ZIP, 7-Zip and Windows still open it."""

from collections.abc import Iterable, Iterator
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.codecs import Window
from malsieve.formats.streams import CutShort

_LARGE_WINDOW, _CODED_LITERALS = 0x2, 0x4

_Tree = dict[int, int]
"""From a code, with a 1 bit put before it to fix its length, to its symbol."""


class _Bits:
    """Least significant first."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._bytes = chain.from_iterable(chunks)
        self._held = self._count = 0

    def read(self, count: int) -> int:
        if self._count < count:
            byte = next(self._bytes, None)
            if byte is None:
                raise CutShort("the compressed data is cut short")
            self._held |= byte << self._count
            self._count += 8
        value = self._held & ((1 << count) - 1)
        self._held >>= count
        self._count -= count
        return value

    def symbol(self, tree: _Tree) -> int:
        code = 1
        for _ in range(16):
            code = code << 1 | self.read(1) ^ 1  # these are Huffman's canonical codes, inverted
            if code in tree:
                return tree[code]
        raise Unread("damaged", "the compressed data is corrupt")

    def tree(self, symbols: int) -> _Tree:
        runs = [self.read(8) for _ in range(self.read(8) + 1)]
        lengths = [(run & 15) + 1 for run in runs for _ in range((run >> 4) + 1)]
        if len(lengths) != symbols:
            raise Unread("damaged", "the compressed data is corrupt")
        tree, code, last = {}, 0, 0
        for length, symbol in sorted(zip(lengths, range(symbols), strict=True)):
            code <<= length - last
            tree[1 << length | code] = symbol
            code, last = code + 1, length
        return tree


def explode(source: Iterable[bytes], flags: int, size: int) -> Iterator[bytes]:
    bits = _Bits(source)
    literals = bits.tree(256) if flags & _CODED_LITERALS else None
    lengths, distances = bits.tree(64), bits.tree(64)
    low_bits = 7 if flags & _LARGE_WINDOW else 6
    window = Window(bytes(8192))
    try:
        while size > 0:
            if bits.read(1):
                window.bytes.append(bits.symbol(literals) if literals else bits.read(8))
                size -= 1
            else:
                distance = (bits.read(low_bits) | bits.symbol(distances) << low_bits) + 1
                length = bits.symbol(lengths)
                length += (bits.read(8) if length == 63 else 0) + (3 if literals else 2)
                window.repeat(distance, min(length, size))
                size -= length
            if window.is_full:
                yield window.flush()
    except Unread:
        yield window.flush()
        raise
    yield window.flush()
