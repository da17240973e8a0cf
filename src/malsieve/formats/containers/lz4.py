"""LZ4, lzip and Unix compress, which libarchive decompresses."""

from malsieve.formats.containers import _libarchive
from malsieve.formats.containers._stream import inner_name
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    yield Member(inner_name(sample), _libarchive.only_content(Slice(sample.data), "raw", sample.type))
