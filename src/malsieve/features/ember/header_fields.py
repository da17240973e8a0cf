"""The header fields and flags that EMBER keeps, in the order of the vector."""

from typing import NamedTuple

import pefile


class HeaderField(NamedTuple):
    key: str  # in EMBER's JSON
    name: str  # in the PE view
    words: str


def _fields(table: str) -> list[HeaderField]:
    return [HeaderField(*line.split(maxsplit=2)) for line in table.strip().splitlines()]


COFF_FIELDS = _fields("""
    timestamp TimeDateStamp link time
    number_of_sections NumberOfSections declared number of sections
    number_of_symbols NumberOfSymbols number of COFF symbols
    sizeof_optional_header SizeOfOptionalHeader size of the optional header
    pointer_to_symbol_table PointerToSymbolTable offset of the COFF symbol table
    machine Machine processor
""")
OPTIONAL_FIELDS = _fields("""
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
""")
DOS_FIELDS = [field[2:] for field in pefile.PE.__IMAGE_DOS_HEADER_format__[1] if field[0] in "HI"]

# A category's value is its place in pefile's table, which is one more reason why pefile is pinned.
MACHINES = {name: number for number, (name, _) in enumerate(pefile.machine_types)}
SUBSYSTEMS = {name: number for number, (name, _) in enumerate(pefile.subsystem_types)}


def _flags(table: list[tuple[str, int]], prefix: str) -> dict[str, int]:
    return {name.removeprefix(prefix): mask for name, mask in table if name.startswith(prefix)}


FILE_FLAGS = _flags(pefile.image_characteristics, "IMAGE_FILE_")
DLL_FLAGS = _flags(pefile.dll_characteristics, "IMAGE_DLLCHARACTERISTICS_")
SECTION_FLAGS = _flags(pefile.section_characteristics, "IMAGE_SCN_")
