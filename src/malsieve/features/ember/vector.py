"""A Record to the 2,568 numbers.

A data set holds millions of records, and numpy's cost per call would outweigh the work on each. So the
numbers are gathered in plain Python, in the order of `layout`, and cross over to numpy a few times only.
"""

import struct
from functools import lru_cache

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from malsieve.core.jit import kernel
from malsieve.features.ember import header_fields, patterns, pefile_warnings
from malsieve.features.ember.hashing import SHAPE, Keys, add_hashed
from malsieve.features.ember.layout import PLACES, SIZE
from malsieve.features.ember.record import Directory, Header, Record, Sections
from malsieve.formats.pe.view import DIRECTORY_NAMES

Vector = NDArray[np.float32]


def _positions(blocks: str) -> NDArray[np.intp]:
    return np.concatenate([np.arange(SIZE)[PLACES[block]] for block in blocks.split()])


_CONTENT = _positions("general start_bytes strings string_entropy")
_COUNTS = _positions("histogram byte_entropy string_characters")
_PE = _positions(
    "header file_flags dll_flags dos sections overlay directories relocations "
    "import_counts has_exports rich_count authenticode warning_count"
)
_pack_counts = struct.Struct(f"{len(_COUNTS)}q").pack
_pack_pe = struct.Struct(f"{len(_PE)}d").pack
_PATTERNS = dict(zip(patterns.NAMES, _positions("string_patterns").tolist(), strict=True))
_WARNINGS = dict(zip(pefile_warnings.KINDS, _positions("warnings").tolist(), strict=True))
_DIRECTORIES = {name: 2 * number for number, name in enumerate(DIRECTORY_NAMES)}
_HASHED_SHAPES = np.array(
    [
        (PLACES[block].start, len(_positions(block)), signed, weighted)
        for block, signed, weighted in (
            ("section_sizes", True, True),
            ("section_virtual_sizes", True, True),
            ("section_entropies", True, True),
            ("section_flags", True, False),
            ("entry_section", True, False),
            ("libraries", False, False),
            ("imports", False, False),
            ("exports", True, False),
            ("rich", True, True),
        )
    ],
    SHAPE,
)


def vectorise(record: Record) -> Vector:
    """Raises KeyError for a name that the format does not have."""
    vector = np.zeros(SIZE)
    general, strings = record.general, record.strings
    vector[_CONTENT] = (
        *(general.size, general.entropy, general.is_pe, *general.start_bytes),
        *(strings.numstrings, strings.avlength, strings.printables, strings.entropy),
    )
    counts = _pack_counts(*record.histogram, *record.byteentropy, *strings.printabledist)
    _put_shares(vector, _COUNTS, np.frombuffer(counts, np.int64))
    cells = vector.data
    for name, count in strings.string_counts.items():
        cells[_PATTERNS[name]] = count
    if general.is_pe:
        for kind in record.pefilewarnings:
            cells[_WARNINGS[kind]] = 1
        keys = hashed_keys(record)
        add_hashed(vector, _HASHED_SHAPES, list(keys.values()), _weights(record))
        vector[_PE] = np.frombuffer(_pack_pe(*_pe_numbers(record, keys)))
    return vector.astype(np.float32)


@kernel(_nrt=False)
def _put_shares(vector: NDArray[np.float64], positions: NDArray[np.intp], counts: NDArray[np.int64]) -> None:
    """Two histograms of 256 and a shorter one, each scaled to a sum of 1."""
    for start in range(0, len(counts), 256):
        end, total = min(start + 256, len(counts)), 0
        for i in range(start, end):
            total += counts[i]
        for i in range(start, end):
            vector[positions[i]] = counts[i] / (total or 1)


def hashed_keys(record: Record) -> dict[str, Keys]:
    sections, entry = record.section.sections, record.section.entry
    names = [("", [section.name for section in sections])]
    return {
        "section_sizes": names,
        "section_virtual_sizes": names,
        "section_entropies": names,
        "section_flags": [(section.name + ":", section.props) for section in sections],
        "entry_section": [] if entry is None else [("", [entry])],
        "libraries": [("", list(dict.fromkeys(map(str.lower, record.imports))))],
        "imports": [(library.lower() + ":", functions) for library, functions in record.imports.items()],
        "exports": [("", record.exports)],
        "rich": [("", list(map(str, record.richheader[:-1:2])))],
    }


def _weights(record: Record) -> list[float]:
    sections = record.section.sections
    return [
        *[section.size for section in sections],
        *[section.vsize for section in sections],
        *[section.entropy for section in sections],
        *record.richheader[1::2],
    ]


def _pe_numbers(record: Record, keys: dict[str, Keys]) -> list[float]:
    ((_, libraries),) = keys["libraries"]
    return [
        *_header(record.header),
        *_sections(record.section),
        *_directories(record.datadirectories),
        sum(map(len, record.imports.values())),
        len(libraries),
        128 * bool(record.exports),  # EMBER counts the buckets instead of the exports
        len(record.richheader) // 2,
        *astuple(record.authenticode),
        len(record.pefilewarnings),
    ]


def _header(header: Header) -> list[float]:
    if header.coff is None or header.optional is None or header.dos is None:
        raise KeyError("header")
    *coff, machine, file_flags = astuple(header.coff)
    subsystem, *optional, dll_flags = astuple(header.optional)
    categories = header_fields.MACHINES.get(machine, 0), header_fields.SUBSYSTEMS.get(subsystem, 0)
    return [*coff, *categories, *optional, *_flag_bits(file_flags, dll_flags), *astuple(header.dos)]


@lru_cache(maxsize=1024)
def _flag_bits(file_flags: tuple[str, ...], dll_flags: tuple[str, ...]) -> tuple[float, ...]:
    return (
        *(float(flag in file_flags) for flag in header_fields.FILE_FLAGS),
        *(float(flag in dll_flags) for flag in header_fields.DLL_FLAGS),
    )


def _sections(table: Sections) -> list[float]:
    overlay = table.overlay
    empty = unnamed = readable_executable = writable = 0
    entropies, size_ratios, vsize_ratios = [overlay.entropy], [overlay.size_ratio], [0.0]
    for section in table.sections:
        empty += not section.size
        unnamed += not section.name
        readable_executable += "MEM_READ" in section.props and "MEM_EXECUTE" in section.props
        writable += "MEM_WRITE" in section.props
        entropies.append(section.entropy)
        size_ratios.append(section.size_ratio)
        vsize_ratios.append(section.vsize_ratio)
    counts = len(table.sections), empty, unnamed, readable_executable, writable
    # EMBER takes each minimum over a list to which it has added a zero.
    return [*counts, max(entropies), 0, max(size_ratios), 0, max(vsize_ratios), 0, *astuple(overlay)]


def _directories(directories: list[Directory]) -> list[int]:
    flags = directories[0] if directories else Directory()
    numbers = [0] * 2 * len(DIRECTORY_NAMES) + [flags.has_relocs, flags.has_dynamic_relocs]
    for directory in directories[1:-1]:  # EMBER drops the last one
        place = _DIRECTORIES[directory.name]
        numbers[place], numbers[place + 1] = directory.size, directory.virtual_address
    return numbers
