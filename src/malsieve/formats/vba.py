"""The source of the macros in an OLE file ([MS-OVBA])."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.compound import Compound, Stream, read_compound
from malsieve.formats.sample import Sample
from malsieve.formats.streams import fields, gathered, head_of

_LARGEST_STREAM = 32 * MIB
_MOST_MACROS, _MOST_SOURCE = 4096, 16 * MIB
_VERSION, _STREAM_NAME, _SOURCE_OFFSET = 0x09, 0x32, 0x31
_SOURCE_START = re.compile(rb"\x01..\0Attribut", re.DOTALL)


class Macro(NamedTuple):
    name: str
    source: bytes


class Module(NamedTuple):
    stream: Stream
    offset: int  # of the compressed source, which follows the compiled code

    def source(self) -> Iterator[bytes]:
        yield from decompressed(gathered(self.stream, _LARGEST_STREAM), self.offset)


def macros(sample: Sample) -> list[Macro]:
    """What can be read of each module, up to a few megabytes in all. Unpacking reports what cannot."""
    found: list[Macro] = []
    left = _MOST_SOURCE
    with suppress(Unread):
        for module in islice(modules(sample.view(read_compound)), _MOST_MACROS):
            found.append(Macro(module.stream.name, head_of(module.source(), left)))
            left -= len(found[-1].source)
    return found


def is_capped(found: list[Macro]) -> bool:
    """Whether `macros` stopped at one of its bounds."""
    return len(found) == _MOST_MACROS or sum(len(macro.source) for macro in found) >= _MOST_SOURCE


def modules(file: Compound) -> Iterator[Module]:
    """Those that each project lists, and any other stream beside them that holds source."""
    projects = {
        stream.folder: _listed(stream)
        for stream in file.streams
        if stream.name.upper() == "DIR" and head_of(stream, 1) == b"\1"
    }
    for stream in file.streams:
        if stream.folder in projects or stream.folder.upper().endswith("VBA/") or stream.is_orphan:
            offset = projects.get(stream.folder, {}).get(stream.name.upper())
            if offset is None and (start := _SOURCE_START.search(head_of(stream, _LARGEST_STREAM))):
                offset = start.start()
            if offset is not None and offset < stream.size:
                yield Module(stream, offset)


def _listed(directory: Iterable[bytes]) -> dict[str, int]:
    records = head_of(decompressed(head_of(directory, MIB), 0), 4 * MIB)
    offsets, name, at = {}, "", 0
    while at + 6 <= len(records):
        kind, size = fields("<HI", records, at)
        value = records[at + 6 : at + 6 + size]
        at += 12 if kind == _VERSION else 6 + size  # the one record that misstates its size
        if kind == _STREAM_NAME:
            name = value.decode("utf-16-le", "replace").upper()
        elif kind == _SOURCE_OFFSET:
            offsets[name] = int.from_bytes(value[:4], "little")
    return offsets


def decompressed(data: bytes, at: int) -> Iterator[bytes]:
    if data[at : at + 1] != b"\1":
        raise Unread("damaged", "the macro's source is not where its project says")
    at += 1
    while at + 2 < len(data):
        (header,) = fields("<H", data, at)
        chunk = data[at + 2 : at + 3 + (header & 0xFFF)]
        at += 2 + len(chunk)
        yield from _expanded(chunk) if header & 0x8000 else [chunk]


def _expanded(chunk: bytes) -> Iterator[bytes]:
    text, at = bytearray(), 0
    while at < len(chunk):
        flags, at = chunk[at], at + 1
        for bit in range(8):
            if not flags >> bit & 1:
                text += chunk[at : at + 1]
                at += 1
            elif at + 1 < len(chunk):
                token, at = chunk[at] | chunk[at + 1] << 8, at + 2
                length_bits = 16 - max(4, (len(text) - 1).bit_length())
                if len(text) >= 4096 or (distance := (token >> length_bits) + 1) > len(text):
                    yield bytes(text)
                    raise Unread("damaged", "the macro's compressed source is corrupt")
                length = (token & ((1 << length_bits) - 1)) + 3
                text += (text[-distance:][:length] * (length // distance + 1))[:length]
    yield bytes(text)
