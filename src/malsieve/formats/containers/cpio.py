"""Cpio in its ASCII and binary dialects. Archives may follow one another, as in an initramfs."""

import re
from typing import NamedTuple

from malsieve.core.report import Gap
from malsieve.formats.containers._shared.findings import decoded_name, leftover, past_zeros
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, fields

_NEW = re.compile(rb"07070[12].{8}(%b).{32}(%b).{32}(%b).{8}" % ((rb"[0-9A-Fa-f]{8}",) * 3), re.DOTALL)
_OLD = re.compile(rb"070707.{12}([0-7]{6}).{35}([0-7]{6})([0-7]{11})", re.DOTALL)
_BYTE_ORDERS = {b"\xc7\x71": "<", b"\x71\xc7": ">"}
_FILE_TYPE, _REGULAR = 0o170000, 0o100000


class _Header(NamedTuple):
    length: int
    alignment: int
    mode: int
    size: int
    name_size: int


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, at = sample.data, 0
    while header := _header(data, at):
        name_at = at + header.length
        name = decoded_name(data[name_at : name_at + min(header.name_size, 4096)])
        start = name_at + header.name_size
        start += -start % header.alignment
        at = start + header.size + -header.size % header.alignment
        if header.size or header.mode & _FILE_TYPE == _REGULAR:
            yield Member(name, Slice(data, start, start + header.size))
        if name == "TRAILER!!!":
            yield from leftover(data, past_zeros(data, at))
            return
    yield Gap("damaged", f"the cpio header at offset {at:,} is corrupt or missing")
    yield from leftover(data, at)


def _header(data: Data, at: int) -> _Header | None:
    if at >= len(data):
        return None
    if new := _NEW.match(data, at):
        return _Header(110, 4, int(new[1], 16), int(new[2], 16), int(new[3], 16))
    if old := _OLD.match(data, at):
        return _Header(76, 1, int(old[1], 8), int(old[3], 8), int(old[2], 8))
    if order := _BYTE_ORDERS.get(data[at : at + 2]):
        mode, name_size, high, low = fields(f"{order}6xH12xHHH", data, at)
        return _Header(26, 2, mode, high << 16 | low, name_size)
    return None
