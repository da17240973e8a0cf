"""What lies at each position of the vector."""

from typing import NamedTuple

import pefile

from malsieve.features.ember import patterns, pefile_warnings
from malsieve.features.ember.record import Authenticode
from malsieve.formats.pe.view import DIRECTORY_NAMES


class HeaderField(NamedTuple):
    group: str  # where a Record holds it
    key: str
    name: str  # where the PE view holds it
    words: str


def _fields(group: str, table: str) -> list[HeaderField]:
    return [HeaderField(group, *line.split(maxsplit=2)) for line in table.strip().splitlines()]


_COFF_FIELDS = """
    timestamp TimeDateStamp link time
    number_of_sections NumberOfSections declared number of sections
    number_of_symbols NumberOfSymbols number of COFF symbols
    sizeof_optional_header SizeOfOptionalHeader size of the optional header
    pointer_to_symbol_table PointerToSymbolTable offset of the COFF symbol table
    machine Machine processor
"""
_OPTIONAL_FIELDS = """
    subsystem Subsystem subsystem
    major_image_version MajorImageVersion major image version
    minor_image_version MinorImageVersion minor image version
    major_linker_version MajorLinkerVersion major linker version
    minor_linker_version MinorLinkerVersion minor linker version
    major_operating_system_version MajorOperatingSystemVersion required major Windows version
    minor_operating_system_version MinorOperatingSystemVersion required minor Windows version
    major_subsystem_version MajorSubsystemVersion major subsystem version
    minor_subsystem_version MinorSubsystemVersion minor subsystem version
    sizeof_code SizeOfCode declared size of the code
    sizeof_headers SizeOfHeaders declared size of the headers
    sizeof_image SizeOfImage size in memory
    sizeof_initialized_data SizeOfInitializedData declared size of the initialised data
    sizeof_uninitialized_data SizeOfUninitializedData declared size of the uninitialised data
    sizeof_stack_reserve SizeOfStackReserve reserved stack size
    sizeof_stack_commit SizeOfStackCommit committed stack size
    sizeof_heap_reserve SizeOfHeapReserve reserved heap size
    sizeof_heap_commit SizeOfHeapCommit committed heap size
    address_of_entrypoint AddressOfEntryPoint entry point
    base_of_code BaseOfCode start address of the code
    image_base ImageBase preferred load address
    section_alignment SectionAlignment section alignment
    checksum CheckSum header checksum
    number_of_rvas_and_sizes NumberOfRvaAndSizes number of data directories
"""
HEADER_FIELDS = _fields("coff", _COFF_FIELDS) + _fields("optional", _OPTIONAL_FIELDS)
DOS_FIELDS = [field[2:] for field in pefile.PE.__IMAGE_DOS_HEADER_format__[1] if field[0] in "HI"]

# A category's value is its place in pefile's table, which is one more reason why pefile is pinned.
MACHINES = {name: number for number, (name, _) in enumerate(pefile.machine_types)}
SUBSYSTEMS = {name: number for number, (name, _) in enumerate(pefile.subsystem_types)}


def _flags(table: list[tuple[str, int]], prefix: str) -> dict[str, int]:
    return {name.removeprefix(prefix): mask for name, mask in table if name.startswith(prefix)}


FILE_FLAGS = _flags(pefile.image_characteristics, "IMAGE_FILE_")
DLL_FLAGS = _flags(pefile.dll_characteristics, "IMAGE_DLLCHARACTERISTICS_")
SECTION_FLAGS = _flags(pefile.section_characteristics, "IMAGE_SCN_")

_EXTREMES = [f"{end}_{what}" for what in ("entropy", "size_ratio", "vsize_ratio") for end in ("max", "min")]
_BLOCKS: dict[str, int | list[str]] = {  # a width, or the names of the positions
    "general": ["size", "entropy", "is_pe"],
    "start_bytes": 4,
    "histogram": 256,
    "byte_entropy": 256,
    "strings": ["count", "mean_length", "characters"],
    "string_characters": 96,
    "string_entropy": 1,
    "string_patterns": patterns.NAMES,
    "header": [field.name for field in HEADER_FIELDS],
    "file_flags": list(FILE_FLAGS),
    "dll_flags": list(DLL_FLAGS),
    "dos": DOS_FIELDS,
    "sections": ["count", "empty", "unnamed", "readable_executable", "writable", *_EXTREMES],
    "section_sizes": 50,
    "section_virtual_sizes": 50,
    "section_entropies": 50,
    "section_flags": 50,
    "entry_section": 10,
    "overlay": ["size", "size_ratio", "entropy"],
    "import_counts": ["functions", "libraries"],
    "libraries": 256,
    "imports": 1024,
    "has_exports": 1,
    "exports": 128,
    "directories": [f"{name}.{what}" for name in DIRECTORY_NAMES for what in ("size", "address")],
    "relocations": ["base", "dynamic"],
    "rich_count": 1,
    "rich": 32,
    "authenticode": list(Authenticode.__struct_fields__),
    "warnings": list(pefile_warnings.KINDS),
    "warning_count": 1,
}


def _lay_out() -> tuple[list[str], dict[str, slice]]:
    names: list[str] = []
    places = {}
    for block, members in _BLOCKS.items():
        start = len(names)
        names += [f"{block}.{member}" for member in (range(members) if isinstance(members, int) else members)]
        places[block] = slice(start, len(names))
    return names, places


NAMES, PLACES = _lay_out()
SIZE = len(NAMES)
