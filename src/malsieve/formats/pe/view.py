"""What is known of a PE file. Field names in `header` are pefile's, which are those of winnt.h."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from malsieve.formats.span import Span

PE32, PE32_PLUS = 0x10B, 0x20B

DIRECTORY_NAMES = (
    *("EXPORT", "IMPORT", "RESOURCE", "EXCEPTION", "SECURITY", "BASERELOC", "DEBUG", "COPYRIGHT"),
    *("GLOBALPTR", "TLS", "LOAD_CONFIG", "BOUND_IMPORT", "IAT", "DELAY_IMPORT", "COM_DESCRIPTOR", "RESERVED"),
)
SECTION_FIELDS = (
    *("Misc_VirtualSize", "VirtualAddress", "SizeOfRawData", "PointerToRawData", "PointerToRelocations"),
    *("PointerToLinenumbers", "NumberOfRelocations", "NumberOfLinenumbers", "Characteristics"),
)


class Section(NamedTuple):
    name: str
    virtual_size: int
    virtual_address: int
    raw_size: int
    raw_offset: int
    relocations_offset: int
    line_numbers_offset: int
    relocations: int
    line_numbers: int
    flags: int
    header_offset: int
    # The fields above are as declared. Those below are what the loader makes of them.
    addresses: range
    load_offset: int  # where the first of `addresses` is read from; it may lie past the end of the file
    span: Span

    @staticmethod
    def decode_name(raw: bytes) -> str:
        return raw.strip(b"\0").decode(errors="ignore")

    @property
    def label(self) -> str:
        """Its name, or its address where a packer has left the name blank or filled it with other data."""
        return self.name if re.fullmatch(r"[!-~]+ *", self.name) else f"@{self.virtual_address:#x}"

    @property
    def header(self) -> dict[str, int]:
        return dict(zip(SECTION_FIELDS, self[1:10], strict=True))

    @property
    def executable(self) -> bool:
        return bool(self.flags & 0x2000_0000)

    @property
    def readable(self) -> bool:
        return bool(self.flags & 0x4000_0000)

    @property
    def writable(self) -> bool:
        return bool(self.flags & 0x8000_0000)

    def contains(self, rva: int) -> bool:
        return self.addresses.start <= rva < self.addresses.stop


class Directory(NamedTuple):
    address: int  # an RVA, except that SECURITY holds a file offset
    size: int


class Library(NamedTuple):
    name: str
    functions: Sequence[str | int]  # a number is an ordinal


class Resource(NamedTuple):
    type: str | int
    name: str | int
    language: int
    span: Span


@dataclass
class Pe:
    file_size: int
    header: Mapping[str, int]  # the DOS, COFF and optional headers
    directories: Mapping[str, Directory]  # by DIRECTORY_NAMES; a short table lacks the last ones
    sections: Sequence[Section]  # in order of address
    warnings: list[str] = field(default_factory=list)  # in pefile's words
    imports: Sequence[Library] = ()
    delay_imports: Sequence[Library] = ()
    exports: Sequence[str | int] = ()  # a number is an ordinal
    resources: Sequence[Resource] = ()
    debug_types: Sequence[int] = ()
    tls_callbacks: Sequence[int] = ()  # RVAs
    rich: Sequence[tuple[int, int]] = ()  # each build tool's id, and how many objects it made
    has_relocations: bool = False
    has_dynamic_relocations: bool = False
    overlay: Span | None = None  # what follows the last section, the certificate table included
    failures: dict[str, str] = field(default_factory=dict)  # unread directories, and the error that each met

    @property
    def machine(self) -> int:
        return self.header["Machine"]

    @property
    def entry_point(self) -> int:
        return self.header["AddressOfEntryPoint"]

    @property
    def image_base(self) -> int:
        return self.header["ImageBase"]

    @property
    def optional_header_offset(self) -> int:
        return self.header["e_lfanew"] + 24

    @property
    def is_64bit(self) -> bool:
        return self.header["Magic"] == PE32_PLUS

    @property
    def is_managed(self) -> bool:
        return self.directory("COM_DESCRIPTOR") is not None

    @property
    def certificate_table(self) -> Span | None:
        """None unless the whole of it lies in the file, after the headers."""
        offset, size = self.directories.get("SECURITY", (0, 0))
        headers_end = self.optional_header_offset + self.header["SizeOfOptionalHeader"]
        return (
            Span(offset, offset + size) if size and headers_end <= offset <= self.file_size - size else None
        )

    def directory(self, name: str) -> Directory | None:
        """The directory, if the file has it."""
        found = self.directories.get(name)
        return found if found and found.address else None

    def section_at(self, rva: int) -> Section | None:
        for section in self.sections:
            if rva in section.addresses:
                return section
        return None

    def offset_of(self, rva: int) -> int | None:
        """The file offset of an address, or None where no byte of the file is loaded there."""
        section = self.section_at(rva)
        if section is None:
            return rva if 0 <= rva < self.file_size else None
        offset = rva - section.addresses.start + section.load_offset
        return offset if offset < min(section.raw_offset + section.raw_size, self.file_size) else None

    def span_of(self, rva: int, size: int) -> Span:
        """Empty where no byte of the file is loaded at the address."""
        offset = self.offset_of(rva)
        return Span(0, 0) if offset is None else Span.within(self.file_size, offset, size)
