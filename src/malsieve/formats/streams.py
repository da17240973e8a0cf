"""Bytes in bounded chunks: ranges of a file, and decompression that never holds more than one chunk."""

import io
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Protocol, cast

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.sample import Data

CHUNK = MIB
NOT_HEX = bytes(range(256)).translate(None, b"0123456789abcdefABCDEF")  # for `translate` to delete
DeflateError = cast(type[Exception], zlib_ng.error)  # its stub calls it an instance
_FEED = 1 << 16  # decompressors copy the input that they have not used yet, so they get little at a time


class CutShort(Unread):
    """All the input was sound, but there should have been more."""

    def __init__(self, detail: str) -> None:
        super().__init__("damaged", detail)


def fields(layout: str, data: Data, at: int = 0) -> tuple[Any, ...]:
    """`struct.unpack_from` for an offset that the file itself gave."""
    if not 0 <= at <= len(data) - struct.calcsize(layout):
        raise Unread("damaged", "a header is cut short, or lies outside the file")
    return struct.unpack_from(layout, data, at)


class Slice:
    """A range of a file, in chunks. Where the file ends too soon, it gives what there is and then raises."""

    __slots__ = ("data", "start", "stop")

    def __init__(self, data: Data, start: int = 0, stop: int | None = None) -> None:
        self.data, self.start, self.stop = data, start, len(data) if stop is None else stop

    def __iter__(self) -> Iterator[bytes]:
        return self.pieces(CHUNK)

    def pieces(self, size: int) -> Iterator[bytes]:
        stop = min(self.stop, len(self.data))
        for at in range(self.start, stop, size):
            yield self.data[at : min(at + size, stop)]
        if self.stop > max(stop, self.start):
            raise Unread("damaged", "the file is cut short")


class Decompressor(Protocol):
    """The interface that bz2, lzma and zstd share."""

    @property
    def eof(self) -> bool: ...
    @property
    def needs_input(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


class Inflater:
    """Raw deflate, as a Decompressor."""

    def __init__(self) -> None:
        self._state = zlib_ng.decompressobj(-15)
        self.eof, self.needs_input, self.unused_data = False, True, b""

    def decompress(self, data: bytes, max_length: int, /) -> bytes:
        state = self._state
        chunk = state.decompress(data or state.unconsumed_tail, max_length)
        self.eof, self.needs_input, self.unused_data = state.eof, len(chunk) < max_length, state.unused_data
        return chunk


class Decompressed:
    """One compressed stream, in chunks. What comes before a fault is given out, and then `Unread` is raised.

    `size` ends a stream that has no end mark. `used` counts the input that a finished stream took.
    """

    def __init__(
        self,
        source: Iterable[bytes],
        make: Callable[[], Decompressor] = Inflater,
        errors: type[Exception] | tuple[type[Exception], ...] = DeflateError,
        size: int | None = None,
    ) -> None:
        self._source, self._make, self._errors, self._size = source, make, errors, size
        self.used: int | None = None

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks() if self._size is None else exactly(self._chunks(), self._size))

    def _chunks(self) -> Iterator[bytes]:
        source = self._source
        fed = pieces = given = 0
        try:
            decompressor = self._make()
            for piece in source.pieces(_FEED) if isinstance(source, Slice) else source:
                for chunk in _output(decompressor, piece, CHUNK):
                    given += len(chunk)
                    yield chunk
                fed += len(piece)
                pieces += 1
                if decompressor.eof:
                    self.used = fed - len(decompressor.unused_data)
                    return
        except self._errors as error:
            if isinstance(source, Slice):
                yield from skipping(self._replay(source, pieces), given)
            raise Unread("damaged", f"the compressed data is corrupt ({error})") from error
        raise CutShort("the compressed data is cut short")

    def _replay(self, source: Slice, good_pieces: int) -> Iterator[bytes]:
        """A call that fails drops its output. So start again, and creep up on the fault in small steps."""
        pieces = source.pieces(_FEED)
        rescued = bytearray()
        try:
            decompressor = self._make()
            for piece in islice(pieces, good_pieces):
                yield from _output(decompressor, piece, CHUNK)
            faulty = next(pieces, b"")
            for at in range(0, len(faulty), step := 1 + len(faulty) // 4096):
                for chunk in _output(decompressor, faulty[at : at + step], 256):
                    rescued += chunk
                    if len(rescued) >= CHUNK:
                        yield bytes(rescued)
                        rescued.clear()
        except self._errors:
            yield bytes(rescued)


def _output(decompressor: Decompressor, piece: bytes, most: int) -> Iterator[bytes]:
    while not decompressor.eof:
        if chunk := decompressor.decompress(piece, most):
            yield chunk
        if decompressor.needs_input or not (chunk or piece):
            return
        piece = b""


def has_zlib_header(data: Data, at: int) -> bool:
    """Raw deflate follows these two bytes."""
    header = int.from_bytes(data[at : at + 2], "big")
    return header & 0x8F20 == 0x0800 and header % 31 == 0


def skipping(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    """All but the first `count` bytes."""
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
        count = max(0, count - len(chunk))


def exactly(chunks: Iterable[bytes], size: int) -> Iterator[bytes]:
    """The first `size` bytes. Fewer is damage."""
    return Reader(chunks).take(size)


def head_of(chunks: Iterable[bytes], size: int) -> bytes:
    """Up to `size` bytes, to see what a stream holds. A fault is left for whoever reads it in full."""
    head = bytearray()
    with suppress(Unread):
        for piece in exactly(chunks, size):
            head += piece
    return bytes(head)


def checked(chunks: Iterable[bytes], crc: int | None) -> Iterator[bytes]:
    """Passes the chunks on, and then holds them to their CRC-32."""
    found = 0
    for chunk in chunks:
        found = zlib_ng.crc32(chunk, found)
        yield chunk
    if crc not in (None, found):
        raise Unread("damaged", "the content does not match its checksum")


def is_sound(chunks: Iterable[bytes]) -> bool:
    """Whether the first few megabytes read without a fault: the test of a password that has no other."""
    size = 0
    try:
        for chunk in chunks:
            size += len(chunk)
            if size > 16 * MIB:
                break
    except Unread:
        return False
    return True


def gathered(chunks: Iterable[bytes], most: int) -> bytes:
    """All the bytes at once, for a table or manifest that has to be parsed whole."""
    whole = bytearray()
    for chunk in chunks:
        whole += chunk
        if len(whole) > most:
            raise Unread("limit", f"a part that is parsed in memory is larger than {most:,} bytes")
    return bytes(whole)


class Reader:
    """Cuts one stream into consecutive parts. After a fault, every later part raises it too."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._chunk, self._at = b"", 0
        self.position = 0
        self.fault: Unread | None = None

    def take(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if self._at == len(self._chunk):
                self._refill()
            piece = self._chunk[self._at : self._at + size]
            self._at += len(piece)
            self.position += len(piece)
            size -= len(piece)
            yield piece

    def read(self, size: int) -> bytes:
        return b"".join(self.take(size))

    def pieces(self) -> Iterator[bytes]:
        """For a consumer that finds its own end, and then hands back the rest of the last piece."""
        while True:
            yield next(self.take(_FEED))

    def back_to(self, position: int) -> None:
        self._at -= self.position - position
        self.position = position

    def skip_to(self, position: int) -> None:
        for _ in self.take(position - self.position):
            pass

    def _refill(self) -> None:
        if self.fault:
            raise Unread(self.fault.reason, self.fault.detail)
        try:
            self._chunk, self._at = next(self._chunks), 0
        except StopIteration:
            self.fault = Unread("damaged", "the data ends before its stated size")
            raise self.fault from None
        except Unread as fault:
            self.fault = fault
            raise


class DataFile(io.RawIOBase):
    """For libraries that want a file. Unlike BytesIO, it does not copy mapped data."""

    def __init__(self, data: Data) -> None:
        self._data, self._at = data, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, offset + (0, self._at, len(self._data))[whence])
        return self._at

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._at : None if size < 0 else self._at + size]
        self._at += len(piece)
        return piece
