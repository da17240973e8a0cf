"""The wrapper in which Office keeps macros and objects inside its web-archive and XML formats."""

from malsieve.core.errors import Unread
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Decompressed, Slice, fields, has_zlib_header

_WORD_START, _EXCEL_START = 0x32, 0x22A


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    for start in (fields("<30xH", data)[0] + 46, _WORD_START, _EXCEL_START):
        if has_zlib_header(data, start):
            yield Member("(storage)", Decompressed(Slice(data, start + 2)))
            return
    raise Unread("damaged", "the ActiveMime content was not found")
