"""The machine code of a program, the same for PE and ELF."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from malsieve.formats.elf import PT_LOAD, SHT_NOBITS, Elf, read_elf
from malsieve.formats.pe import Pe, read_pe
from malsieve.formats.sample import Sample

Architecture = Literal["x86", "x86-64", "arm64", "other"]

_PE_MACHINES: dict[int, Architecture] = {0x14C: "x86", 0x8664: "x86-64", 0xAA64: "arm64"}
_ELF_MACHINES: dict[int, Architecture] = {3: "x86", 62: "x86-64", 183: "arm64"}


class Region(NamedTuple):
    address: int
    offset: int
    size: int  # the bytes really in the file
    memory_size: int
    executable: bool
    writable: bool

    def contains(self, address: int) -> bool:
        return 0 <= address - self.address < max(self.size, self.memory_size)


@dataclass(frozen=True)
class Code:
    architecture: Architecture
    regions: Sequence[Region]  # all that the loader maps
    text: Sequence[Region]  # where the instructions are, in order of address
    entry: int | None  # an address; None for a library without one
    entry_offset: int | None
    managed: bool = False  # .NET: the machine code is a stub
    base: int = 0  # what a PE file's relative addresses count from

    def region_at(self, address: int) -> Region | None:
        return next((region for region in self.regions if region.contains(address)), None)


def read_code(sample: Sample) -> Code | None:
    """None for what is not a readable PE or ELF file. Call it as `sample.view(read_code)`."""
    if sample.type == "pe" and (pe := sample.view(read_pe)):
        return _pe_code(pe)
    if sample.type == "elf" and (elf := sample.view(read_elf)):
        return _elf_code(elf)
    return None


def _pe_code(pe: Pe) -> Code:
    regions = [
        Region(
            pe.image_base + section.virtual_address,
            section.span.start,
            min(section.span.size, section.virtual_size or section.span.size),
            section.virtual_size or section.span.size,
            # Without DEP the loader runs the entry point whatever the flags of its section.
            section.executable or (pe.entry_point != 0 and section.contains(pe.entry_point)),
            section.writable,
        )
        for section in pe.sections
    ]
    return Code(
        _PE_MACHINES.get(pe.machine, "other"),
        regions,
        [region for region in regions if region.executable and region.size],
        pe.image_base + pe.entry_point if pe.entry_point else None,
        pe.offset_of(pe.entry_point) if pe.entry_point else None,
        pe.is_managed,
        pe.image_base,
    )


def _elf_code(elf: Elf) -> Code:
    def present(offset: int, size: int) -> int:
        return max(0, min(size, len(elf.data) - offset))

    regions = [
        Region(s.address, s.offset, present(s.offset, s.size), s.memory_size, s.executable, s.writable)
        for s in elf.segments
        if s.type == PT_LOAD
    ]
    # Sections tell code from the constants in the same segment, but the loader never reads them: they
    # count only if they hold the entry point.
    text = [
        Region(s.address, s.offset, present(s.offset, s.size), s.size, True, s.writable)
        for s in elf.sections
        if s.executable and s.type != SHT_NOBITS
    ]
    if not text or (elf.entry and not any(section.contains(elf.entry) for section in text)):
        text = [region for region in regions if region.executable]
    return Code(
        _ELF_MACHINES.get(elf.machine, "other"),
        regions,
        sorted(region for region in text if region.size),
        elf.entry or None,
        elf.offset_of(elf.entry) if elf.entry else None,
    )
