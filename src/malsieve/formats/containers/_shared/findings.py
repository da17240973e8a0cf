"""What every container has to say besides its members."""

import re
from collections.abc import Iterable, Iterator

from malsieve.core.errors import Unread
from malsieve.core.report import Evidence, Gap
from malsieve.formats.member import Member, Unpacked
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice

LAYER = "containers"
_ZEROS = re.compile(rb"\0*")


def note(name: str, detail: str, offset: int | None = None) -> Evidence:
    return Evidence(LAYER, name, detail, offsets=() if offset is None else (offset,))


def no_password(what: str) -> Unread:
    return Unread("encrypted", f"{what} is encrypted, and no password fits (give one with --password)")


def as_gap(fault: Unread, name: str = "") -> Gap:
    return Gap(fault.reason, f"{name}: {fault.detail}" if name else fault.detail)


def guarded(items: Iterable[Member | Gap | Evidence], name: str = "") -> Unpacked:
    """Turns a fault in one part of a file into a gap, so that the other parts are still read."""
    try:
        yield from items
    except Unread as fault:
        yield as_gap(fault, name)


def is_padding(data: Data, start: int, stop: int) -> bool:
    return not any(chunk.strip(b"\0\r\n\t \x1a") for chunk in Slice(data, start, min(stop, len(data))))


def past_zeros(data: Data, at: int) -> int:
    zeros = _ZEROS.match(data, at)
    return max(at, zeros.end()) if zeros else at


def leftover(data: Data, start: int, stop: int | None = None) -> Iterator[Member | Evidence]:
    """Bytes that the container does not account for, which another reader may take for a file."""
    stop = len(data) if stop is None else min(stop, len(data))
    if start >= stop or is_padding(data, start, stop):
        return
    place = "appended" if stop == len(data) else "unlisted" if start else "prepended"
    yield note(f"{place}-data", f"{stop - start:,} bytes at offset {start:,} belong to no entry", start)
    if stop - start < len(data):  # or else the member would be this file again
        yield Member(f"({place} data at {start})", Slice(data, start, stop))


def decoded_name(raw: bytes) -> str:
    """A name from a field that ends at its first NUL."""
    return raw.partition(b"\0")[0].decode(errors="backslashreplace")
