"""Strict reading by address, for the quick readers."""

import struct
from collections.abc import Sequence
from typing import Any

from malsieve.formats.pe.view import Pe
from malsieve.formats.sample import Data

_MAX_NAME = 512  # pefile cuts longer names
_MAX_NAME_SPREAD = 1 << 24


class Odd(Exception):
    """A quick reader cannot vouch for what pefile would make of this part, so pefile must read it."""


def require(condition: object) -> None:
    if not condition:
        raise Odd


class Image:
    """Gives only bytes that a section really loads from the file. Any other address is Odd."""

    def __init__(self, data: Data, pe: Pe) -> None:
        self.data = data
        self.regions = [  # first address, the address after the last, and file offset less address
            (start, start + min(len(section.addresses), section.span.size), section.load_offset - start)
            for section in pe.sections
            for start in [section.addresses.start]
        ]

    def locate(self, rva: int, size: int = 1) -> tuple[int, int]:
        """The file offsets of the address and of its section's end, which are at least `size` apart."""
        for start, stop, shift in self.regions:
            if start <= rva < stop and rva + size <= stop:
                return rva + shift, stop + shift
        raise Odd

    def read(self, rva: int, size: int) -> bytes:
        offset, _ = self.locate(rva, size)
        return self.data[offset : offset + size]

    def read_up_to(self, rva: int, size: int) -> bytes:
        offset, end = self.locate(rva)
        return self.data[offset : min(offset + size, end)]

    def unpack(self, layout: str, rva: int) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, self.locate(rva, struct.calcsize(layout))[0])

    def names(self, rvas: Sequence[int], alphabet: bytes, skip: int = 0) -> list[str]:
        """The C strings that start `skip` bytes after each address, all in one section and none empty."""
        if not rvas:
            return []
        first = min(rvas)
        last = max(rvas) - first + skip
        require(last < _MAX_NAME_SPREAD)
        text = self.read_up_to(first, last + _MAX_NAME).decode("latin-1")
        require(len(text) == last + _MAX_NAME or "\0" in text[last:])
        shift = skip - first
        names = [text[rva + shift : rva + shift + _MAX_NAME].partition("\0")[0] for rva in rvas]
        require(all(names) and not "".join(names).encode("latin-1").translate(None, alphabet))
        return names
