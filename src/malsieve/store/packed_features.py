"""One file's Features as bytes, for the store's databases."""

import zlib

import msgspec
import numpy as np

from malsieve.core.features import Features


class _Packed(msgspec.Struct, array_like=True):
    vector: bytes | None
    numbers: dict[str, float] | None
    tokens: list[str] | None
    sequence: list[str] | None
    text: str | None


def pack_features(features: Features) -> bytes:
    packed = _Packed(
        None if features.vector is None else features.vector.astype("<f4").tobytes(),
        None
        if features.numbers is None
        else {name: float(value) for name, value in features.numbers.items()},
        None if features.tokens is None else list(features.tokens),
        None if features.sequence is None else list(features.sequence),
        features.text,
    )
    return zlib.compress(msgspec.msgpack.encode(packed), 1)


def unpack_features(content: bytes) -> Features:
    """Raises ValueError for damaged bytes."""
    try:
        packed = msgspec.msgpack.decode(zlib.decompress(content), type=_Packed)
    except (zlib.error, msgspec.DecodeError) as error:
        raise ValueError(error) from error
    vector = None if packed.vector is None else np.frombuffer(packed.vector, "<f4").astype(np.float32)
    return Features(vector, packed.numbers, packed.tokens, packed.sequence, packed.text)
