"""Binary data spelt as text, decoded in chunks and as forgivingly as mail readers and browsers do."""

import binascii
import re
from collections.abc import Iterable, Iterator

from malsieve.formats.sample import Data
from malsieve.formats.streams import CHUNK

BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_NOT_BASE64 = bytes(range(256)).translate(None, BASE64_ALPHABET + b"=")
_UUENCODED_LINE = re.compile(rb"([!-`])([ -`]*)[a-z]?\r?(?:\n|\Z)")
_UUENCODED_TO_BASE64 = bytes.maketrans(bytes(range(32, 97)), BASE64_ALPHABET + b"A")


def base64(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Starts afresh after padding, so that encodings laid end to end all come out."""
    held = b""
    for chunk in chunks:
        text = held + chunk.translate(None, _NOT_BASE64)
        *padded, text = text.split(b"=")
        whole = len(text) - len(text) % 4
        held = text[whole:]
        yield b"".join([*map(_unpadded, filter(None, padded)), binascii.a2b_base64(text[:whole])])
    yield _unpadded(held)


def _unpadded(text: bytes) -> bytes:
    return binascii.a2b_base64((text[:-1] if len(text) % 4 == 1 else text) + b"==")


def uncut(chunks: Iterable[bytes], starts: bytes, longest: int) -> Iterator[bytes]:
    """The same bytes, in chunks whose edges fall inside no escape that begins with one of `starts`."""
    held = b""
    for chunk in chunks:
        text = held + chunk
        cut = max(text.rfind(start, max(0, len(text) - longest)) for start in starts)
        cut = len(text) if cut < 0 else cut
        held = text[cut:]
        yield text[:cut]
    yield held


def quoted_printable(chunks: Iterable[bytes]) -> Iterator[bytes]:
    return map(binascii.a2b_qp, uncut(chunks, b"=", 3))


def uuencoded(data: Data, at: int, stop: int) -> Iterator[bytes]:
    """From the line after `begin` to the first that is no encoding."""
    decoded = bytearray()
    while (line := _UUENCODED_LINE.match(data, at, stop)) and (size := (line[1][0] - 32) & 63):
        letters = -(-size // 3) * 4
        text = line[2][:letters].ljust(letters)  # mailers strip trailing spaces
        decoded += binascii.a2b_base64(text.translate(_UUENCODED_TO_BASE64))[:size]
        at = line.end()
        if len(decoded) >= CHUNK:
            yield bytes(decoded)
            decoded.clear()
    yield bytes(decoded)
