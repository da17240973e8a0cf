"""LHA, which libarchive reads whole."""

from malsieve.formats.containers._shared import libarchive
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import DataFile


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    return libarchive.members(DataFile(sample.data), "lha")
