"""The ELF view: header, segments, sections, needed libraries and symbols, each with its file offset.

The layouts are those of the System V ABI. A table that runs past the end of the file is cut short.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

from malsieve.formats.sample import Data, Sample

PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_GNU_STACK = 1, 2, 3, 0x6474E551
SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM = 2, 8, 11
DT_NULL, DT_NEEDED, DT_STRTAB = 0, 1, 5

MOST_ENTRIES = 100_000  # of any one table
LONGEST_NAME = 256


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    size: int
    memory_size: int
    header_offset: int

    @property
    def executable(self) -> bool:
        return bool(self.flags & 1)

    @property
    def writable(self) -> bool:
        return bool(self.flags & 2)


class Section(NamedTuple):
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    header_offset: int

    @property
    def executable(self) -> bool:
        return bool(self.flags & 4)

    @property
    def writable(self) -> bool:
        return bool(self.flags & 1)


class Name(NamedTuple):
    name: str
    offset: int


class Symbol(NamedTuple):
    name: str
    offset: int  # of the name
    imported: bool


@dataclass(frozen=True)
class Elf:
    """The tables are read on first use. Sizes and offsets are as declared, so they may lie."""

    data: Data
    bits: int
    byte_order: str  # `<` or `>`, as in `struct`
    type: int
    machine: int
    entry: int
    segment_table: int
    section_table: int
    segment_count: int
    section_count: int
    name_section: int

    @cached_property
    def segments(self) -> list[Segment]:
        rows = self._table("IIIxxxxIIIxxxx", "IIQQ8xQQ8x", self.segment_table, self.segment_count)
        if self.bits == 64:
            return [Segment._make((*row, at)) for at, row in rows]
        return [Segment._make((kind, flags, *middle, at)) for at, (kind, *middle, flags) in rows]

    @cached_property
    def sections(self) -> list[Section]:
        rows = list(self._table("7I12x", "IIQQQQI20x", self.section_table, self.section_count))
        names = rows[self.name_section][1][4] if self.name_section < len(rows) else len(self.data)
        return [Section._make((self._name(names + name), *rest, at)) for at, (name, *rest) in rows]

    @cached_property
    def interpreter(self) -> str | None:
        return next((self._name(s.offset) for s in self.segments if s.type == PT_INTERP), None)

    @cached_property
    def needed(self) -> list[Name]:
        """The libraries that the loader brings in."""
        dynamic = next((s for s in self.segments if s.type == PT_DYNAMIC), None)
        if dynamic is None:
            return []
        rows = (row for _, row in self._table("II", "QQ", dynamic.offset, dynamic.size // (self.bits // 4)))
        entries = list(takewhile(lambda entry: entry[0] != DT_NULL, rows))
        names = next((self.offset_of(value) for tag, value in entries if tag == DT_STRTAB), None)
        if names is None:
            return []
        return [Name(self._name(names + value), names + value) for tag, value in entries if tag == DT_NEEDED]

    @cached_property
    def symbols(self) -> list[Symbol]:
        """The named symbols of the dynamic table, then of the full table unless that was stripped."""
        found: list[Symbol] = []
        for kind in (SHT_DYNSYM, SHT_SYMTAB):
            table = next((s for s in self.sections if s.type == kind and s.link < len(self.sections)), None)
            if table is not None:
                names = self.sections[table.link].offset
                count = table.size // (24 if self.bits == 64 else 16)
                found += (
                    Symbol(self._name(names + name), names + name, imported=section == 0)
                    for _, (name, section) in self._table("I10xH", "I2xH16x", table.offset, count)
                    if name
                )
        return found

    def segment_at(self, address: int) -> Segment | None:
        loaded = (s for s in self.segments if s.type == PT_LOAD)
        return next((s for s in loaded if 0 <= address - s.address < s.memory_size), None)

    def offset_of(self, address: int) -> int | None:
        """Where in the file the byte at this address comes from, if it does."""
        segment = self.segment_at(address)
        if segment is None or address - segment.address >= segment.size:
            return None
        offset = segment.offset + address - segment.address
        return offset if offset < len(self.data) else None

    def _table(self, narrow: str, wide: str, start: int, count: int) -> Iterator[tuple[int, tuple[Any, ...]]]:
        """The offset and fields of each entry, by the layout for 32 or for 64 bits."""
        layout = struct.Struct(self.byte_order + (wide if self.bits == 64 else narrow))
        count = min(count, MOST_ENTRIES, (len(self.data) - start) // layout.size) if start else 0
        for offset in range(start, start + count * layout.size, layout.size):
            yield offset, layout.unpack_from(self.data, offset)

    def _name(self, offset: int) -> str:
        return self.data[offset : offset + LONGEST_NAME].partition(b"\0")[0].decode(errors="replace")


def read_elf(sample: Sample) -> Elf | None:
    """None unless the file starts with a whole ELF header. Call it as `sample.view(read_elf)`."""
    head = sample.data[:64]
    if len(head) < 52 or not head.startswith(b"\x7fELF"):
        return None
    # Linux ignores these two bytes, so a program may spoil them to stop tools: the machine settles x86.
    bits, byte_order = {b"\x03\0": (32, "<"), b"\x3e\0": (64, "<")}.get(
        head[18:20], (64 if head[4] == 2 else 32, ">" if head[5] == 2 else "<")
    )
    layout = struct.Struct(f"{byte_order}16xHH4x{'3Q' if bits == 64 else '3I'}8xH2xHH")
    if len(head) < layout.size:
        return None
    return Elf(sample.data, bits, byte_order, *layout.unpack_from(head))
