"""JSON documents. Those that are stored carry a `format` version."""

from typing import TypeVar

import msgspec

from malsieve.core.errors import DamagedStore, unknown_format

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def encode_json(value: object) -> bytes:
    """It takes dataclasses, Structs and numpy's numbers, which pass for floats until they are encoded."""
    return msgspec.json.encode(value, enc_hook=lambda number: number.item())


def decode_document(content: bytes, kind: type[T], version: int, origin: object, fix: str) -> T:
    """`fix` tells the user what to do about a corrupt one."""
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found != version:
            raise unknown_format(origin, found)
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise DamagedStore(origin, f"it is damaged ({error})", fix) from error
