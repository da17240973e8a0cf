"""BinHex 4.0 (RFC 1741)."""

import binascii
import re
from collections.abc import Iterable, Iterator

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared import text_encodings
from malsieve.formats.member import Member
from malsieve.formats.sample import Data
from malsieve.formats.streams import Reader, Slice, fields

_ALPHABET = b"!\"#$%&'()*+,-012345689@ABCDEFGHIJKLMNPQRSTUVXYZ[`abcdefhijklmpqr"
_TO_BASE64 = bytes.maketrans(_ALPHABET, text_encodings.BASE64_ALPHABET)
_BODY = re.compile(rb"[^\r\n]{0,80}\s{1,80}:([%b\s]{24,})" % re.escape(_ALPHABET))
_RUN = re.compile(rb"\x90(.)", re.DOTALL)


def forks(data: Data, banner: int) -> Iterator[Member]:
    """Nothing where the banner is merely quoted."""
    body = _BODY.match(data, banner)
    if not body:
        return
    text = (chunk.translate(_TO_BASE64) for chunk in Slice(data, *body.span(1)).pieces(1 << 13))
    reader = Reader(_expanded(text_encodings.base64(text)))
    header = reader.read(1)
    header += reader.read(header[0] + 21)
    if binascii.crc_hqx(header, 0):
        raise Unread("damaged", "the BinHex header does not match its checksum")
    name = header[1 : 1 + header[0]].decode("mac-roman")
    data_size, resource_size = fields(">II", header, len(header) - 10)
    yield Member(name, reader.take(data_size))
    if resource_size:
        reader.skip_to(len(header) + data_size + 2)
        yield Member(f"{name} (resource fork)", reader.take(resource_size))


def _expanded(chunks: Iterable[bytes]) -> Iterator[bytes]:
    held = last = b""
    for chunk in chunks:
        *runs, tail = _RUN.split(held + chunk)
        held = b"\x90" if tail.endswith(b"\x90") else b""
        expanded = bytearray(last)
        for literal, count in zip(runs[::2], runs[1::2], strict=True):
            expanded += literal
            expanded += expanded[-1:] * (count[0] - 1) if count[0] else b"\x90"
        expanded += tail.removesuffix(held)
        yield bytes(expanded[len(last) :])
        last = bytes(expanded[-1:])
