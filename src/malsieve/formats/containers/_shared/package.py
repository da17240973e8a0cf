"""The Packager object, in which Office and RTF documents embed any file at all."""

import re
from collections.abc import Iterable, Iterator

from malsieve.formats.containers._shared.findings import decoded_name
from malsieve.formats.member import Member
from malsieve.formats.streams import exactly, fields, head_of, skipping

_HEADER = re.compile(rb"\x02\0([^\0]*)\0[^\0]*\0..\x03\0(....)", re.DOTALL)


def packaged(native: Iterable[bytes], start: int) -> Iterator[Member]:
    """Nothing for a link, or for another program's object. `native` is read twice."""
    head = head_of(native, start + 8192)
    if header := _HEADER.match(head, start):
        size_at = header.end() + int.from_bytes(header[2], "little")  # past a temporary path
        (size,) = fields("<I", head_of(skipping(native, size_at), 4))
        yield Member(decoded_name(header[1]) or "(package)", exactly(skipping(native, size_at + 4), size))
