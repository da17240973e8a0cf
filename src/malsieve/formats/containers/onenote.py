"""OneNote sections. Each attachment and picture follows a fixed GUID ([MS-ONESTORE] 2.6.13)."""

from uuid import UUID

from malsieve.core.report import Gap
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Slice, fields

_FILE_DATA = UUID("bde316e7-2665-4511-a4c4-8d4d0b7a9eac").bytes_le
_REVISION_STORE = UUID("109add3f-911b-49f5-a5d0-1791edc8aed8").bytes_le
_ENCRYPTION_KEY = (0xFB6BA385DAD1A067).to_bytes(8, "little")


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, at = sample.data, 0
    while (at := data.find(_FILE_DATA, at + 1)) >= 0:
        (size,) = fields("<16xQ12x", data, at)
        yield Member(f"(attachment at {at + 36})", Slice(data, at + 36, at + 36 + size))
    if fields("48x16s", data) != (_REVISION_STORE,):
        yield Gap("unsupported", "the OneNote file is in the packaging that OneDrive uses")
    if data.find(_ENCRYPTION_KEY) >= 0:
        yield Gap("encrypted", "the OneNote section is protected by a password")
