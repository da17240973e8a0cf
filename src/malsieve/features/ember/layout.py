"""What lies at each position of the vector."""

from malsieve.features.ember import patterns, pefile_warnings
from malsieve.features.ember.header_fields import (
    COFF_FIELDS,
    DLL_FLAGS,
    DOS_FIELDS,
    FILE_FLAGS,
    OPTIONAL_FIELDS,
)
from malsieve.features.ember.record import Authenticode
from malsieve.formats.pe.view import DIRECTORY_NAMES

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
    "header": [field.name for field in COFF_FIELDS + OPTIONAL_FIELDS],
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
