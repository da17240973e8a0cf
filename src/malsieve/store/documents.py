"""The store's JSON files, each of which has a `format` version."""

from pathlib import Path
from typing import TypeVar

import msgspec

from malsieve.core.errors import DamagedStore

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


def read_document(path: Path, kind: type[T], version: int, fix: str) -> T:
    """`fix` tells the user what to do about a corrupt one."""
    content = path.read_bytes()
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found != version:
            raise DamagedStore(path, f"format version {found} is unknown", "Upgrade malsieve.")
        return msgspec.json.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedStore(path, f"it is damaged ({error})", fix) from error
