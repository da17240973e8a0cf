"""Bytes of no known type. A browser will still show them as a page, control characters and all."""

from malsieve.formats.containers.text import base64_uris
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Sample


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    if sample.data.find(b";base64,") >= 0:
        yield from base64_uris(sample.data)
