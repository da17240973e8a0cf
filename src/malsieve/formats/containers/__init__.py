"""One module per container type, named for the type, each with an `unpack` function."""

from malsieve.core.registry import Registry
from malsieve.formats.member import Unpacked, Unpacker, Unpacking
from malsieve.formats.sample import Sample

UNPACKERS: Registry[Unpacker] = Registry("container", __name__, "unpack")


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    """Everything inside a file of any type, one level deep."""
    if sample.type in UNPACKERS:
        yield from UNPACKERS[sample.type](sample, unpacking)
