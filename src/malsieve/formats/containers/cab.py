"""Microsoft cabinets."""

from malsieve.core.report import Gap
from malsieve.formats.containers import _libarchive
from malsieve.formats.containers._findings import guarded, leftover
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import DataFile, fields

_HAS_PREVIOUS, _HAS_NEXT = 1, 2


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    size, flags = fields("<8xI18xH", sample.data)
    yield from guarded(_libarchive.members(DataFile(sample.data), "cab"))
    if flags & (_HAS_PREVIOUS | _HAS_NEXT):
        yield Gap("unsupported", "this is one part of a cabinet set")
    yield from leftover(sample.data, size)
