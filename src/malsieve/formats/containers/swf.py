"""A compressed Flash file. Its member is the same file uncompressed, which is what rules are written for."""

from itertools import chain

from malsieve.formats.containers._shared import codecs
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Decompressed, Slice, fields


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    method, size, properties = fields("<c3xI4x5s", data)
    if method == b"Z":
        body = codecs.lzma1(Slice(data, 17), properties, size - 8)
    else:
        body = Decompressed(Slice(data, 10))
    yield Member("(uncompressed)", chain([b"F" + data[1:8]], body))
