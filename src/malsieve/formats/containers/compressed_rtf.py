"""The body of an Outlook message ([MS-OXRTFCP])."""

from compressed_rtf import decompress

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import leftover
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import fields


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    end = 4 + fields("<I", sample.data)[0]  # at most 16 MiB, or it would not have this type
    try:
        body = decompress(sample.data[:end])
    except Exception as error:  # the library raises nothing narrower
        raise Unread("damaged", f"the compressed RTF is corrupt ({error})") from error
    yield Member("(body).rtf", [body])
    yield from leftover(sample.data, end)
