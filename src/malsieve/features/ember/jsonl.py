"""The EMBER2024 data set's JSON Lines."""

import struct
from typing import NamedTuple

import msgspec

from malsieve.core.errors import MalsieveError
from malsieve.features.ember.record import Record
from malsieve.features.ember.vector import Vector, vectorise


class Row(NamedTuple):
    sha256: str | None
    label: int | None
    first_seen: int | None  # Unix seconds
    family: str | None
    file_type: str | None
    vector: Vector


class _Line(Record):
    sha256: str | None = None
    label: int | None = None  # -1 for unlabelled
    first_submission_date: int | None = None
    family: str | None = None
    file_type: str | None = None


_DECODER = msgspec.json.Decoder(_Line, strict=False)


def is_ember_record(line: bytes) -> bool:
    """True for older versions too, so that `read_line` can name the trouble."""
    return b'"byteentropy"' in line and b'"histogram"' in line


def read_line(line: bytes) -> Row:
    try:
        found = _DECODER.decode(line)
        vector = vectorise(found)
    except KeyError as error:
        raise MalsieveError(f"not an EMBER version 3 record: {error} is missing or unknown") from error
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError, struct.error) as error:
        raise MalsieveError(f"not an EMBER version 3 record: {error}") from error
    label = None if found.label == -1 else found.label
    return Row(found.sha256, label, found.first_submission_date, found.family, found.file_type, vector)
