"""Quick readers for the headers, the section table and the Rich header."""

import struct
from collections.abc import Mapping
from typing import Any

import pefile

from malsieve.formats.pe.image import Image, require
from malsieve.formats.pe.view import DIRECTORY_NAMES, PE32, PE32_PLUS, Directory, Pe, Section
from malsieve.formats.sample import Data
from malsieve.formats.span import Span

MAX_SECTIONS = 96  # the classic loader's limit
_MAX_ADDRESS = 0x1000_0000
_SECTOR, _PAGE = 0x200, 0x1000
_SECTION = struct.Struct("<8s6I2HI")
_RICH_START, _DANS = 0x80, 0x536E6144


class _Layout:
    """The numeric fields of one of pefile's structure formats."""

    def __init__(self, format: tuple[str, tuple[str, ...]]) -> None:
        fields = [field.split(",") for field in format[1]]
        self.names = [name for code, name in fields if not code.endswith("s")]
        self.struct = struct.Struct("<" + "".join(code.replace("s", "x") for code, _ in fields))

    def read(self, data: Data, offset: int) -> dict[str, int]:
        require(offset + self.struct.size <= len(data))
        return dict(zip(self.names, self.struct.unpack_from(data, offset), strict=True))


_DOS = _Layout(pefile.PE.__IMAGE_DOS_HEADER_format__)
_COFF = _Layout(pefile.PE.__IMAGE_FILE_HEADER_format__)
_OPTIONAL = {
    PE32: _Layout(pefile.PE.__IMAGE_OPTIONAL_HEADER_format__),
    PE32_PLUS: _Layout(pefile.PE.__IMAGE_OPTIONAL_HEADER64_format__),
}


def read_headers(data: Data) -> Pe:
    header = _DOS.read(data, 0)
    start = header["e_lfanew"]
    require(data[start : start + 4] == b"PE\0\0")
    header |= _COFF.read(data, start + 4)
    optional = start + 24
    magic = int.from_bytes(data[optional : optional + 2], "little")
    require(magic in _OPTIONAL)
    header |= _OPTIONAL[magic].read(data, optional)
    count = header["NumberOfRvaAndSizes"]
    require(count <= len(DIRECTORY_NAMES))
    entries = struct.iter_unpack("<II", _take(data, optional + _OPTIONAL[magic].struct.size, 8 * count))
    directories = dict(zip(DIRECTORY_NAMES, map(Directory._make, entries), strict=False))
    pe = Pe(
        len(data), header, directories, _sections(data, optional + header["SizeOfOptionalHeader"], header)
    )
    pe.warnings += _entry_point_warnings(pe)
    return pe


def read_rich(image: Image, pe: Pe) -> None:
    end = image.data.find(b"Rich", _RICH_START, pe.optional_header_offset)
    if end < 0:
        return
    require(end % 8 == 0 and _RICH_START + 16 <= end < _PAGE)
    *words, _, key = struct.unpack_from(f"<{(end - _RICH_START) // 4 + 2}I", image.data, _RICH_START)
    words = [word ^ key for word in words]
    require(words[:4] == [_DANS, 0, 0, 0])
    pe.rich = list(zip(words[4::2], words[5::2], strict=True))


def _take(data: Data, offset: int, size: int) -> bytes:
    require(offset + size <= len(data))
    return data[offset : offset + size]


def _sections(data: Data, table: int, header: Mapping[str, int]) -> list[Section]:
    count, alignment = header["NumberOfSections"], header["SectionAlignment"]
    file_alignment = header["FileAlignment"]
    require(0 < count <= MAX_SECTIONS)
    require(alignment >= _PAGE and file_alignment >= _SECTOR and file_alignment.bit_count() == 1)
    rows: list[tuple[Any, ...]] = list(_SECTION.iter_unpack(_take(data, table, count * _SECTION.size)))
    limits = [row[2] for row in rows[1:]] + [1 << 33]
    sections = []
    for number, (row, limit) in enumerate(zip(rows, limits, strict=True)):
        name, virtual_size, address, size, offset = row[:5]
        require(
            0 < address < limit and address % alignment == 0 and max(address, virtual_size) <= _MAX_ADDRESS
        )
        require(offset % file_alignment == 0 and offset + size <= len(data))
        addresses = range(address, min(address + max(size, virtual_size), limit))
        placement = (table + number * _SECTION.size, addresses, offset, Span(offset, offset + size))
        section = Section._make((Section.decode_name(name), *row[1:], *placement))
        require(not (section.writable and section.executable))
        sections.append(section)
    return sections


def _entry_point_warnings(pe: Pe) -> list[str]:
    if pe.entry_point == 0 < pe.header["SizeOfHeaders"]:  # usual in libraries without start-up code
        return [
            "SizeOfHeaders is smaller than AddressOfEntryPoint: this file cannot run under Windows 8.",
            "AddressOfEntryPoint lies outside the sections' boundaries. AddressOfEntryPoint: 0x0",
        ]
    require(pe.entry_point >= pe.header["SizeOfHeaders"])
    require(pe.section_at(pe.entry_point) and pe.offset_of(pe.entry_point))
    return []
