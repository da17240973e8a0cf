"""A stretch of a file."""

from typing import NamedTuple


class Span(NamedTuple):
    """File offsets, to slice the data with."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    @classmethod
    def within(cls, file_size: int, start: int, size: int) -> "Span":
        """As much of a declared stretch as the file really holds."""
        return cls(min(start, file_size), min(start + size, file_size))
