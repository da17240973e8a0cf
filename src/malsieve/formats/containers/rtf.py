"""Objects and pictures in RTF, which are spelt in hexadecimal amid whatever Word will skip."""

import binascii
import re
from collections.abc import Iterator
from dataclasses import dataclass

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import decoded_name, guarded, leftover
from malsieve.formats.containers._shared.package import packaged
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import CHUNK, NOT_HEX, Slice, exactly, head_of, skipping

_DESTINATION = re.compile(rb"\\(objdata|datastore|themedata|pict|fontfile)(?![a-zA-Z])(?:-?\d+)? ?")
_TOKEN = re.compile(
    rb"(?P<text>[^\\{}]{1,%d})|(?P<skipped>\{\s*\\\*)|(?P<open>\{)|(?P<close>\})|\\bin0*(?P<raw>\d{1,10}) ?"
    rb"|(?P<escape>\\'..)|\\[a-zA-Z]{1,255}(?:-?\d{1,255})? ?|\\.?" % CHUNK,
    re.DOTALL,
)
_EMBEDDED = b"\2\0\0\0"


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    input_left = 8 * len(data)  # each of many nested groups could reach to the end of the file
    for destination in _DESTINATION.finditer(data):
        kind, content = destination[1].decode(), _Destination(data, destination.end())
        name = f"({kind} at {destination.end()})"
        head = head_of(content, 4096)
        if kind in ("objdata", "datastore") and head[4:8] == _EMBEDDED:
            yield from guarded(_object(name, content, head), name)
        elif head:
            yield Member(name, content)
        input_left -= max(0, content.reached - content.start)
        if input_left < 0:
            raise Unread("limit", "the RTF's objects are nested too deep")
    yield from leftover(data, data.rfind(b"}") + 1)


def _object(name: str, content: "_Destination", head: bytes) -> Iterator[Member]:
    """An OLE 1 object ([MS-OLEDS] 2.2.5): its class, two more strings, and then its own data."""
    at, strings = 8, []
    for _ in range(3):
        size = int.from_bytes(head[at : at + 4], "little")
        strings.append(head[at + 4 : at + 4 + size])
        at += 4 + size
    yield Member(name, content)  # rules look for the class, and a picture of the object follows the data
    if at + 4 <= len(head):
        size = int.from_bytes(head[at : at + 4], "little")
        yield Member(decoded_name(strings[0]) or name, exactly(skipping(content, at + 4), size))
        yield from packaged(content, at + 4)


@dataclass
class _Destination:
    """Iterates over the bytes that the rest of a group spells."""

    data: Data
    start: int
    reached: int = 0

    def __iter__(self) -> Iterator[bytes]:
        at, half = self.start, b""
        skipped = [False]  # for each open group
        while skipped and (token := _TOKEN.match(self.data, at)):
            at = self.reached = token.end()
            kind = token.lastgroup
            if kind in ("open", "skipped"):
                skipped.append(skipped[-1] or kind == "skipped")
            elif kind == "close":
                skipped.pop()
            elif kind == "raw":
                at += int(token["raw"])
                yield from () if skipped[-1] else Slice(self.data, token.end(), at)
            elif kind == "escape":
                half = b""  # Word drops a pending digit here
            elif kind == "text" and not skipped[-1]:
                digits = half + token["text"].translate(None, NOT_HEX)
                half = digits[len(digits) & ~1 :]
                yield binascii.unhexlify(digits[: len(digits) & ~1])
