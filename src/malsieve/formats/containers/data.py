"""Pictures, and bytes of no known type."""

from malsieve.formats.containers.text import base64_uris
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Decompressed, Slice, has_zlib_header, is_sound


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    # zlib's header is too short to name a type by, so the proof is in the inflating.
    if has_zlib_header(data, 0) and is_sound(inflated := Decompressed(Slice(data, 2))):
        yield Member("(inflated)", inflated)
    if data.find(b";base64,") >= 0:  # a browser goes by the name, and shows any bytes as a page
        yield from base64_uris(data)
