"""Xar, the archive of macOS installers: a table of contents in XML, then a heap of compressed streams.

libarchive never returns from some tables whose hard links form a loop.
"""

from collections.abc import Iterator
from xml.etree import ElementTree

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.containers._shared import codecs
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Decompressed, Slice, fields, gathered

_LARGEST_TABLE = 64 * MIB


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    start, table_size = fields(">4xH2xQ", data)
    heap = start + table_size
    table = gathered(Decompressed(Slice(data, start + 2, heap)), _LARGEST_TABLE)
    yield Member("(table of contents)", Slice(table))
    try:
        pending = [("", ElementTree.fromstring(table))]
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # the last two for its encoding
        raise Unread("damaged", f"the xar table of contents is corrupt ({error})") from error
    while pending:
        path, element = pending.pop()
        if name := element.findtext("name"):  # of a folder, a file or an extended attribute
            path = f"{path[-4096:]}/{name}".removeprefix("/")
        if element.find("length") is not None:
            yield Member(path, _content(data, heap, element))
        pending += ((path, child) for child in reversed(element) if len(child))


def _content(data: Data, heap: int, element: ElementTree.Element) -> Iterator[bytes]:
    offset, length = (element.findtext(tag, "").strip() for tag in ("offset", "length"))
    if not all(number.isdecimal() and len(number) < 20 for number in (offset, length)):
        raise Unread("damaged", "its place in the archive is not stated")
    start = heap + int(offset)
    packed = Slice(data, start, start + int(length))
    match next((encoding.get("style") for encoding in element.findall("encoding")), None):
        case None | "application/octet-stream":
            yield from packed
        case "application/x-gzip" | "application/zlib":  # zlib, whatever the name says
            yield from Decompressed(Slice(data, start + 2, packed.stop))
        case "application/x-bzip2":
            yield from codecs.bzip2(packed)
        case "application/x-lzma" | "application/x-xz":
            yield from codecs.xz(packed)
        case style:
            raise Unread("unsupported", f"xar encoding {style}")
