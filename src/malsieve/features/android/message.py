"""The thin client's message: one model's input, so that an app can be judged without being sent.

    "MSVA" | format (1 byte) | model (8 bytes) | a float32 for each number | a bit for each token | CRC-32

All is little-endian. Nothing is rounded, so the model gives the message the very score that it gives the app.
"""

import math
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from malsieve.core.errors import Unread
from malsieve.core.features import Features
from malsieve.formats.sample import Data

LARGEST = 1000

_MAGIC, _FORMAT = b"MSVA", 1
_HEADER = struct.Struct("<4sB8s")
_CRC_SIZE = 4


def model_id(checksum: str) -> bytes:
    """What stands for a model in a message: the start of its manifest's checksum."""
    return bytes.fromhex(checksum)[:8]


def addressee(message: Data) -> bytes:
    """The id of the model that a message was made for."""
    if len(message) < _HEADER.size:
        raise Unread("damaged", "the message has the wrong length: it ends within its header")
    _, version, model = _HEADER.unpack_from(message)
    if version != _FORMAT:
        raise Unread("unsupported", f"the message has format version {version}, which this release lacks")
    return bytes(model)


@dataclass(frozen=True)
class Layout:
    """The inputs of one model, in their order in its messages."""

    model: bytes
    numbers: Sequence[str]
    tokens: Sequence[str]

    @property
    def size(self) -> int:
        return _HEADER.size + self._numbers.size + self._token_bytes + _CRC_SIZE

    @property
    def _numbers(self) -> struct.Struct:
        return struct.Struct(f"<{len(self.numbers)}f")

    @property
    def _token_bytes(self) -> int:
        return math.ceil(len(self.tokens) / 8)

    def encode(self, features: Features) -> bytes:
        numbers, present = features.numbers or {}, set(features.tokens or ())
        bits = sum(1 << place for place, token in enumerate(self.tokens) if token in present)
        body = (
            _HEADER.pack(_MAGIC, _FORMAT, self.model)
            + self._numbers.pack(*(numbers.get(name, math.nan) for name in self.numbers))
            + bits.to_bytes(self._token_bytes, "little")
        )
        return body + _crc(body)

    def decode(self, message: Data) -> Features:
        if len(message) != self.size:
            lengths = f"{len(message):,} bytes, where its model takes {self.size:,}"
            raise Unread("damaged", f"the message has the wrong length: {lengths}")
        body = message[:-_CRC_SIZE]
        if message[-_CRC_SIZE:] != _crc(body):
            raise Unread("damaged", "the message does not match its checksum")
        bits = int.from_bytes(body[_HEADER.size + self._numbers.size :], "little")
        return Features(
            numbers=dict(zip(self.numbers, self._numbers.unpack_from(body, _HEADER.size), strict=True)),
            tokens=[token for place, token in enumerate(self.tokens) if bits >> place & 1],
        )


def _crc(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CRC_SIZE, "little")
