"""Content inside its own signature (CMS, RFC 5652): opaque S/MIME mail, and .p7m documents."""

import re
from itertools import chain

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import leftover
from malsieve.formats.der import CONTEXT, OCTET_STRING, Element
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice

_BEFORE_CONTENT = re.compile(rb".*?\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01", re.DOTALL)
_IN_PIECES = 0x20 | OCTET_STRING


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = bytes(sample.data)
    before = _BEFORE_CONTENT.match(data, 0, 1024)
    try:
        content = Element.at(data, before.end() if before else 0).inner(CONTEXT)
        pieces = content.children(_IN_PIECES, at_most=1 << 20) if content.tag == _IN_PIECES else [content]
        slices = [Slice(data, piece.expect(OCTET_STRING).start, piece.end) for piece in pieces]
        end = Element.at(data).after
    except ValueError as error:
        raise Unread("damaged", f"the signed data is corrupt ({error})") from error
    yield Member("(signed content)", slices[0] if len(slices) == 1 else chain(*slices))
    yield from leftover(data, end)
