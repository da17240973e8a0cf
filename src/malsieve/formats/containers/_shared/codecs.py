"""The compression methods that several containers share. Each imports its library on first use."""

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.streams import CHUNK, CutShort, Decompressed, Reader, fields

if TYPE_CHECKING:
    from malsieve.formats.streams import Decompressor

# The largest window of any common preset. A file may ask for gigabytes, and gets a gap.
MOST_WINDOW = 256 * MIB


def bzip2(source: Iterable[bytes]) -> Decompressed:
    import bz2

    return Decompressed(source, bz2.BZ2Decompressor, OSError)


def xz(source: Iterable[bytes]) -> Decompressed:
    """Also reads the older .lzma format."""
    import lzma

    return Decompressed(source, lambda: lzma.LZMADecompressor(memlimit=MOST_WINDOW + MIB), lzma.LZMAError)


def zstd(source: Iterable[bytes]) -> Decompressed:
    """One frame."""
    if sys.version_info >= (3, 14):
        from compression import zstd as library
    else:
        from backports import zstd as library

    options: dict[int, int] = {library.DecompressionParameter.window_log_max: MOST_WINDOW.bit_length() - 1}
    return Decompressed(source, lambda: library.ZstdDecompressor(options=options), library.ZstdError)


def zstd_frames(source: Iterable[bytes], size: int) -> Iterator[bytes]:
    """As many frames as make up that size."""
    reader = Reader(source)
    while size > 0:
        first = reader.position
        frame = zstd(reader.pieces())
        for chunk in frame:
            size -= len(chunk)
            yield chunk
        reader.back_to(first + (frame.used or 0))


def lzma1(source: Iterable[bytes], properties: bytes, size: int | None) -> Decompressed:
    import lzma

    packed, window = fields("<BI", properties)
    model = {"lc": packed % 9, "lp": packed // 9 % 5, "pb": packed // 45}
    return _raw_lzma(source, {"id": lzma.FILTER_LZMA1, **model}, window, size)


def lzma2(source: Iterable[bytes], properties: bytes, size: int) -> Decompressed:
    import lzma

    (code,) = fields("B", properties)
    return _raw_lzma(source, {"id": lzma.FILTER_LZMA2}, (2 | code & 1) << (code // 2 + 11), size)


def _raw_lzma(source: Iterable[bytes], method: dict[str, int], window: int, size: int | None) -> Decompressed:
    import lzma

    def make() -> "Decompressor":
        needed = max(4096, min(window, size or window, MOST_WINDOW))
        return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[{**method, "dict_size": needed}])

    return Decompressed(source, make, lzma.LZMAError, size)


def deflate64(source: Iterable[bytes]) -> Iterator[bytes]:
    from stream_inflate import stream_inflate64

    inflate, is_done, _ = stream_inflate64(CHUNK)
    for chunk in source:
        try:
            yield from inflate((chunk,))
        except (ValueError, LookupError, TypeError) as error:  # the last two from a malformed code table
            raise Unread("damaged", "the compressed data is corrupt") from error
        if is_done():
            return
    raise CutShort("the compressed data is cut short")


class Window:
    """The output of an LZ77 decoder: what is not yet given out, behind what a match may still reach."""

    def __init__(self, history: bytes) -> None:
        self.bytes = bytearray(history)
        self._reach = len(history)

    @property
    def is_full(self) -> bool:
        return len(self.bytes) >= CHUNK

    def repeat(self, distance: int, length: int) -> None:
        start = len(self.bytes) - distance
        match = self.bytes[start : start + length]
        self.bytes += match if distance >= length else (match * (length // distance + 1))[:length]

    def flush(self) -> bytes:
        fresh = bytes(self.bytes[self._reach :])
        del self.bytes[: -self._reach]
        return fresh
