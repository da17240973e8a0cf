"""Compiled HTML Help."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.core.report import Gap
from malsieve.formats.containers._shared import lzx
from malsieve.formats.containers._shared.findings import decoded_name
from malsieve.formats.containers._shared.lzx import FRAME
from malsieve.formats.containers._shared.solid import cut_up
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, exactly, fields, gathered

_STORAGE = "::DataSpace/Storage/MSCompressed/"
_RESET_TABLE = "Transform/{7FC28940-9D31-11D0-9B27-00A0C91E9C7C}/InstanceData/ResetTable"


class _File(NamedTuple):
    section: int
    offset: int
    size: int
    name: str


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    version, listing_at, listing_size = fields("<4xI64xQQ", data)
    base = fields("<Q", data, 88)[0] if version == 3 else listing_at + listing_size
    files = [file for file in _listing(data, listing_at, listing_size) if file.size]
    stored = {f.name: Slice(data, base + f.offset, base + f.offset + f.size) for f in files if not f.section}
    for name, content in stored.items():
        if not name.startswith(_STORAGE):
            yield Member(name.lstrip("/"), content)
    if any(file.section > 1 for file in files):
        yield Gap("unsupported", "some files lie in an unknown kind of CHM section")
    compressed = [(file.offset, file.size, file.name.lstrip("/")) for file in files if file.section == 1]
    yield from cut_up(partial(_decompressed, stored), compressed)


def _listing(data: Data, at: int, size: int) -> Iterator[_File]:
    header_size, page_size = fields("<8xI4xI", data, at)
    if not 32 <= page_size <= MIB or at + size > len(data):
        raise Unread("damaged", "the CHM directory is corrupt")
    for page_at in range(at + header_size, at + size, page_size):
        magic, free = fields("<4sI", data, page_at)
        page, position = data[page_at : page_at + max(0, page_size - free)], 20
        while magic == b"PMGL" and position < len(page):
            name_size, name_at = _number(page, position)
            section, position = _number(page, name_at + name_size)
            offset, position = _number(page, position)
            length, position = _number(page, position)
            yield _File(section, offset, length, decoded_name(page[name_at : name_at + name_size]))


def _number(page: bytes, at: int) -> tuple[int, int]:
    value = 0
    for length, byte in enumerate(page[at : at + 9], 1):
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value, at + length
    raise Unread("damaged", "the CHM directory is corrupt")


def _decompressed(stored: dict[str, Slice]) -> Iterator[bytes]:
    try:
        content, control, resets = (stored[_STORAGE + n] for n in ("Content", "ControlData", _RESET_TABLE))
    except KeyError:
        raise Unread("damaged", "the CHM lacks its compression tables") from None
    version, interval, window = fields("<8xIII", control.data, control.start)
    if version == 1:  # counts bytes, where version 2 counts frames
        interval, window = interval // FRAME, window // FRAME
    table = gathered(resets, 16 * MIB)
    count, table_at, size, packed_size = fields("<4xI4xIQQ", table)
    if not 0 < interval <= 1024 or not 0 < window <= 64:
        raise Unread("damaged", "the CHM's compression settings are invalid")
    edges = [*fields(f"<{count}Q", table, table_at)[: -(-size // FRAME)], packed_size]
    for first in range(0, len(edges) - 1, interval):
        run = pairwise(edges[first : first + interval + 1])
        frames = [(Slice(content.data, content.start + a, content.start + b), FRAME) for a, b in run]
        wanted = min(len(frames) * FRAME, size - first * FRAME)
        yield from exactly(lzx.decompressed(frames, (window * FRAME).bit_length() - 1), wanted)
