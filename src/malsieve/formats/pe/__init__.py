"""Windows programs. `sample.view(read_pe)` gives the one view that every layer shares."""

from malsieve.formats.pe.view import Directory, Library, Pe, Resource, Section
from malsieve.formats.sample import Sample
from malsieve.formats.span import Span

__all__ = ["Directory", "Library", "Pe", "Resource", "Section", "Span", "read_pe"]


def read_pe(sample: Sample) -> Pe | None:
    """The file as pefile reads it, or None where it is no PE file or its headers are past reading."""
    if sample.data[:2] != b"MZ":
        return None
    from malsieve.formats.pe.reader import read  # numba and pefile load only once a file needs them

    return read(sample)
