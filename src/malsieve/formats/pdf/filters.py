"""The filters that a PDF stream may be encoded with."""

import base64
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.pdf.syntax import unhexed
from malsieve.formats.streams import CHUNK, CutShort, Decompressed, Slice, gathered, has_zlib_header, skipping

PICTURE_FILTERS = frozenset({"DCTDecode", "DCT", "JPXDecode", "JBIG2Decode", "CCITTFaxDecode", "CCF"})

_LARGEST_TEXT = 128 * MIB  # for the rare filters, which work on a stream whole
_ASCII85_DIGITS = bytes(range(33, 118))
_NOT_ASCII85 = bytes(range(256)).translate(None, _ASCII85_DIGITS + b"z")


def decoded(
    chunks: Iterable[bytes], name: Any, parameters: dict[str, Any], is_whole: bool
) -> Iterable[bytes]:
    """Undoes one filter. `is_whole` says that the chunks are known to be all of the stream."""
    if name in ("LZWDecode", "LZW"):
        return _unpredicted(_lzw(chunks, parameters.get("EarlyChange", 1) != 0), parameters)
    if name in ("FlateDecode", "Fl"):
        return _unpredicted(_flate(chunks, is_whole), parameters)
    if isinstance(name, str) and name in _SIMPLE:
        return _SIMPLE[name](chunks)
    raise Unread("unsupported", f"the PDF filter {name if isinstance(name, str) else 'that is not a name'}")


def _flate(chunks: Iterable[bytes], is_whole: bool) -> Iterator[bytes]:
    """Readers forgive a wrong checksum and a missing last block, and so writers produce them."""
    if not isinstance(chunks, Slice):
        source: Iterable[bytes] = skipping(chunks, 2)
    else:
        start = chunks.start
        while start < chunks.stop and chunks.data[start : start + 1].isspace():
            start += 1
        source = Slice(chunks.data, start + 2 * has_zlib_header(chunks.data, start), chunks.stop)
    try:
        yield from Decompressed(source)
    except CutShort:
        if not is_whole:
            raise


def _hexadecimal(chunks: Iterable[bytes]) -> Iterator[bytes]:
    yield from Slice(unhexed(gathered(chunks, _LARGEST_TEXT).partition(b">")[0]))


def _ascii85(chunks: Iterable[bytes]) -> Iterator[bytes]:
    text = gathered(chunks, _LARGEST_TEXT).lstrip().removeprefix(b"<~").partition(b"~")[0]
    held = b""
    try:
        for piece in Slice(text).pieces(1 << 16):
            digits = held + piece.translate(None, _NOT_ASCII85).replace(b"z", b"!!!!!")
            whole = len(digits) - len(digits) % 5
            held = digits[whole:]
            yield base64.a85decode(digits[:whole])
        yield base64.a85decode(held)
    except ValueError as error:
        raise Unread("damaged", f"the ASCII85 data is corrupt ({error})") from error


def _run_length(chunks: Iterable[bytes]) -> Iterator[bytes]:
    runs, at, text = gathered(chunks, _LARGEST_TEXT), 0, bytearray()
    while at < len(runs) and (count := runs[at]) != 128:
        text += runs[at + 1 : at + 2 + count] if count < 128 else runs[at + 1 : at + 2] * (257 - count)
        at += 2 + count if count < 128 else 2
        if len(text) >= CHUNK:
            yield bytes(text)
            text.clear()
    yield bytes(text)


def _lzw(chunks: Iterable[bytes], is_early: bool) -> Iterator[bytes]:
    table = [bytes([n]) for n in range(256)] + [b"", b""]
    held = count = 0
    previous, text = b"", bytearray()
    for byte in chain.from_iterable(chunks):
        held, count = held << 8 | byte, count + 8
        width = min(12, (len(table) + is_early).bit_length())
        if count < width:
            continue
        count -= width
        code, held = held >> count, held & ((1 << count) - 1)
        if code == 257:
            break
        if code == 256:
            del table[258:]
            previous = b""
            continue
        if code >= len(table) + bool(previous):
            yield bytes(text)
            raise Unread("damaged", "the LZW data is corrupt")
        word = table[code] if code < len(table) else previous + previous[:1]
        if previous and len(table) < 4096:
            table.append(previous + word[:1])
        text += (previous := word)
        if len(text) >= CHUNK:
            yield bytes(text)
            text.clear()
    yield bytes(text)


def _unpredicted(chunks: Iterable[bytes], parameters: dict[str, Any]) -> Iterable[bytes]:
    predictor, colours, bits, columns = (
        value if isinstance(value := parameters.get(key), int) and value > 0 else default
        for key, default in (("Predictor", 1), ("Colors", 1), ("BitsPerComponent", 8), ("Columns", 1))
    )
    if predictor == 1:
        return chunks
    width = -(-colours * bits * columns // 8)
    if width > MIB or (predictor == 2 and bits != 8):
        raise Unread("unsupported", "the stream's predictor has unusual settings")
    return _rows(chunks, width, -(-colours * bits // 8), is_tagged=predictor != 2)


def _rows(chunks: Iterable[bytes], width: int, step: int, is_tagged: bool) -> Iterator[bytes]:
    """PNG's prediction names a rule for each row. TIFF's is PNG's first rule throughout."""
    above, held, size = bytes(width), b"", width + is_tagged
    for chunk in chain(chunks, [None]):
        held += chunk or b""
        whole = len(held) if chunk is None else len(held) - len(held) % size
        rows = bytearray()
        for at in range(0, whole, size):
            above = _row(held[at] if is_tagged else 1, held[at + is_tagged : at + size], above, step)
            rows += above
        held = held[whole:]
        yield bytes(rows)


def _row(rule: int, row: bytes, above: bytes, step: int) -> bytes:
    if not 1 <= rule <= 4:
        return row
    plain, above = bytearray(step) + row, bytes(step) + above
    for at in range(step, len(plain)):
        left, up, corner = plain[at - step], above[at], above[at - step]
        guess = _paeth(left, up, corner) if rule == 4 else (left, up, (left + up) // 2)[rule - 1]
        plain[at] = (plain[at] + guess) & 0xFF
    return bytes(plain[step:])


def _paeth(left: int, up: int, corner: int) -> int:
    return min(left, up, corner, key=lambda near: abs(left + up - corner - near))


_SIMPLE: dict[str, Callable[[Iterable[bytes]], Iterable[bytes]]] = {
    **dict.fromkeys(("ASCIIHexDecode", "AHx"), _hexadecimal),
    **dict.fromkeys(("ASCII85Decode", "A85"), _ascii85),
    **dict.fromkeys(("RunLengthDecode", "RL"), _run_length),
    "Crypt": iter,
}
