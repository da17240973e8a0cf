"""RPM: a lead and two headers, then a compressed cpio archive."""

from malsieve.core.errors import Unread
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, fields

_LEAD_SIZE = 96


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    signatures_end = _past_header(data, _LEAD_SIZE)
    start = _past_header(data, signatures_end + -signatures_end % 8)
    yield Member("(payload)", Slice(data, start))
    if not holds_file(data[start : start + 1024]):
        raise Unread("unsupported", "the RPM payload is in an unknown format")


def _past_header(data: Data, at: int) -> int:
    magic, tags, size = fields(">3s5xII", data, at)
    if magic != b"\x8e\xad\xe8":
        raise Unread("damaged", f"the RPM header at offset {at:,} is corrupt")
    return int(at + 16 + 16 * tags + size)
