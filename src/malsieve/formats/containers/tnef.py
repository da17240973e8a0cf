"""Outlook's winmail.dat ([MS-OXTNEF])."""

from collections.abc import Iterator

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import decoded_name, guarded, leftover
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, fields

_BODY, _ATTACHMENT_DATA, _ATTACHMENT_TITLE, _NEXT_ATTACHMENT = 0x800C, 0x800F, 0x8010, 0x9002
_PROPERTY_LISTS = (0x9003, 0x9005)
_BODY_PROPERTIES = {0x1000: "(body).txt", 0x1009: "(body)", 0x1013: "(body).html"}
_ATTACHMENT_PROPERTY = 0x3701
_OBJECT, _MULTIPLE = 0x0D, 0x1000
_COUNTED = (_OBJECT, 0x1E, 0x1F, 0x102)
_FIXED_SIZES = {1: 4, 2: 4, 3: 4, 4: 4, 5: 8, 6: 8, 7: 8, 0x0A: 4, 0x0B: 4, 0x14: 8, 0x40: 8, 0x48: 16}


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, at, name = sample.data, 6, ""
    while data[at : at + 1] in (b"\1", b"\2"):
        attribute, size = fields("<xH2xI", data, at)
        start = at + 9
        at = start + size + 2
        if attribute == _NEXT_ATTACHMENT:
            name = ""
        elif attribute == _ATTACHMENT_TITLE:
            name = decoded_name(data[start : start + min(size, 1024)])
        elif attribute == _ATTACHMENT_DATA:
            yield Member(name or "(attachment)", Slice(data, start, start + size))
        elif attribute == _BODY:
            yield Member("(body).txt", Slice(data, start, start + size))
        elif attribute in _PROPERTY_LISTS:
            yield from guarded(_property_members(data, start, start + size, name))
    if at > len(data):
        raise Unread("damaged", "the file is cut short")
    yield from leftover(data, at)


def _property_members(data: Data, at: int, stop: int, name: str) -> Iterator[Member]:
    for number, value in _properties(data, at, stop):
        if number == _ATTACHMENT_PROPERTY:
            yield Member(name or "(attachment)", value)
        elif number in _BODY_PROPERTIES:
            yield Member(_BODY_PROPERTIES[number], value)


def _properties(data: Data, at: int, stop: int) -> Iterator[tuple[int, Slice]]:
    """The text, binary and object values of a MAPI property list."""

    def take(layout: str, size: int) -> tuple[int, ...]:
        nonlocal at
        if at + size > stop:
            raise Unread("damaged", "a TNEF property list is corrupt")
        at += size
        return fields(layout, data, at - size)

    for _ in range(take("<I", 4)[0]):
        kind, number = take("<HH", 4)
        if number >= 0x8000:
            is_named, name_size = take("<16xII", 24)
            at += name_size + -name_size % 4 if is_named else 0
        base = kind & ~_MULTIPLE
        count = take("<I", 4)[0] if kind & _MULTIPLE or base in _COUNTED else 1
        if base in _FIXED_SIZES:
            at += count * _FIXED_SIZES[base]
            continue
        if base not in _COUNTED:
            raise Unread("damaged", f"a TNEF property has the unknown type {kind:#x}")
        for _ in range(count):
            (size,) = take("<I", 4)
            interface_id = 16 if base == _OBJECT else 0
            yield number, Slice(data, at + interface_id, at + size)
            at += size + -size % 4
