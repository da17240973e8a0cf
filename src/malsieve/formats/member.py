"""What a container yields when it is unpacked."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from malsieve.core.limits import Limits
from malsieve.core.report import Evidence, Gap
from malsieve.formats.sample import Sample


@dataclass(frozen=True)
class Member:
    """A file inside another.

    The engine drains `chunks` before it asks for the next member, and stops early at a limit, so each chunk
    is of bounded size. Where `chunks` raises `Unread`, the bytes so far are scanned and the rest is a gap.
    """

    name: str  # for the report; never used as a path
    chunks: Iterable[bytes]
    skippable: bool = False  # whether the next member can be reached without unpacking the rest of this one


@dataclass(frozen=True)
class Unpacking:
    limits: Limits
    passwords: tuple[str, ...] = ("infected",)


Unpacked = Iterator[Member | Gap | Evidence]
"""The engine puts the container's path before a gap's detail."""

Unpacker = Callable[[Sample, Unpacking], Unpacked]
