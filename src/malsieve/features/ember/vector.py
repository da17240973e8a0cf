"""A Record to the 2,568 numbers."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from malsieve.features.ember import layout, patterns, pefile_warnings
from malsieve.features.ember.hashing import hash_keys
from malsieve.features.ember.layout import PLACES
from malsieve.features.ember.record import Directory, Record, Sections, Strings
from malsieve.formats.pe.view import DIRECTORY_NAMES

Vector = NDArray[np.float32]
Blocks = Iterator[tuple[str, Any]]

_PATTERN_PLACES = {name: place for place, name in enumerate(patterns.NAMES)}
_WARNING_PLACES = {kind: place for place, kind in enumerate(pefile_warnings.KINDS)}
_DIRECTORY_PLACES = {name: 2 * number for number, name in enumerate(DIRECTORY_NAMES)}
_UNSIGNED_BLOCKS = ("libraries", "imports")


class Hashed(NamedTuple):
    """The items that are hashed into one block."""

    keys: Sequence[str]
    values: Sequence[float] | None = None  # 1 each by default


def vectorise(record: Record) -> Vector:
    """Raises KeyError for a name that the format does not have."""
    hashed = hashed_items(record)
    vector = _hashed_blocks(hashed)
    for block, values in _plain_blocks(record, hashed):
        vector[PLACES[block]] = values
    return vector


def hashed_items(record: Record) -> dict[str, Hashed]:
    if not record.general.is_pe:
        return {}
    sections, entry, rich = record.section.sections, record.section.entry, record.richheader
    names = [section.name for section in sections]
    libraries = [(library.lower() + ":", functions) for library, functions in record.imports.items()]
    return {
        "section_sizes": Hashed(names, [section.size for section in sections]),
        "section_virtual_sizes": Hashed(names, [section.vsize for section in sections]),
        "section_entropies": Hashed(names, [section.entropy for section in sections]),
        "section_flags": Hashed([f"{section.name}:{flag}" for section in sections for flag in section.props]),
        "entry_section": Hashed([] if entry is None else [entry]),
        "libraries": Hashed(list(dict.fromkeys(map(str.lower, record.imports)))),
        "imports": Hashed([prefix + function for prefix, functions in libraries for function in functions]),
        "exports": Hashed(record.exports),
        "rich": Hashed([str(tool) for tool in rich[:-1:2]], rich[1::2]),
    }


def _hashed_blocks(hashed: dict[str, Hashed]) -> Vector:
    """All blocks at once: for a usual file, numpy's cost per call outweighs the work."""
    if not hashed:
        return np.zeros(layout.SIZE, np.float32)
    keys: list[str] = []
    shapes = []
    weights = np.ones(sum(len(items.keys) for items in hashed.values()))
    for block, items in hashed.items():
        if items.values:
            weights[len(keys) : len(keys) + len(items.keys)] = items.values
        keys += items.keys
        place = PLACES[block]
        shapes.append((place.start, place.stop - place.start, block not in _UNSIGNED_BLOCKS, len(items.keys)))
    table = np.array(shapes).T
    starts, widths, signed = table[:3].repeat(table[3], axis=1)
    hashes = hash_keys(keys)
    np.negative(weights, out=weights, where=hashes * signed < 0)
    return np.bincount(starts + np.abs(hashes) % widths, weights, layout.SIZE).astype(np.float32)


def _plain_blocks(record: Record, hashed: dict[str, Hashed]) -> Blocks:
    general = record.general
    yield "general", (general.size, general.entropy, general.is_pe)
    yield "start_bytes", general.start_bytes
    yield "histogram", _shares(record.histogram, sum(record.histogram))
    yield "byte_entropy", _shares(record.byteentropy, sum(record.byteentropy))
    yield from _strings(record.strings)
    if not general.is_pe:
        return
    yield from _header(record.header)
    yield from _sections(record.section)
    yield from _directories(record.datadirectories)
    yield "import_counts", (len(hashed["imports"].keys), len(hashed["libraries"].keys))
    yield "has_exports", 128 * bool(record.exports)  # EMBER counts the buckets instead of the exports
    yield "rich_count", len(record.richheader) // 2
    yield "authenticode", astuple(record.authenticode)
    yield "warnings", _placed(_WARNING_PLACES, dict.fromkeys(record.pefilewarnings, 1))
    yield "warning_count", len(record.pefilewarnings)


def _shares(counts: Sequence[float], total: float) -> NDArray[np.float64]:
    return np.fromiter(counts, np.float64, len(counts)) / (total or 1)


def _placed(places: dict[str, int], values: dict[str, int]) -> Vector:
    block = np.zeros(len(places), np.float32)
    for name, value in values.items():
        block[places[name]] = value
    return block


def _strings(strings: Strings) -> Blocks:
    yield "strings", (strings.numstrings, strings.avlength, strings.printables)
    yield "string_characters", _shares(strings.printabledist, strings.printables)
    yield "string_entropy", strings.entropy
    yield "string_patterns", _placed(_PATTERN_PLACES, strings.string_counts)


def _header(header: dict[str, dict[str, Any]]) -> Blocks:
    coff, optional, dos = header["coff"], header["optional"], header["dos"]
    values = {field.key: header[field.group][field.key] for field in layout.HEADER_FIELDS}
    values["machine"] = layout.MACHINES.get(values["machine"], 0)
    values["subsystem"] = layout.SUBSYSTEMS.get(values["subsystem"], 0)
    yield "header", list(map(float, values.values()))
    yield "file_flags", [flag in coff["characteristics"] for flag in layout.FILE_FLAGS]
    yield "dll_flags", [flag in optional["dll_characteristics"] for flag in layout.DLL_FLAGS]
    yield "dos", [dos[name] for name in layout.DOS_FIELDS]


def _sections(table: Sections) -> Blocks:
    sections, overlay = table.sections, table.overlay
    summary: list[float] = [
        len(sections),
        sum(section.size == 0 for section in sections),
        sum(section.name == "" for section in sections),
        sum("MEM_READ" in section.props and "MEM_EXECUTE" in section.props for section in sections),
        sum("MEM_WRITE" in section.props for section in sections),
    ]
    for values in (  # EMBER adds a zero to each list, so every minimum is zero
        [0, overlay.entropy, *(section.entropy for section in sections)],
        [0, overlay.size_ratio, *(section.size_ratio for section in sections)],
        [0, *(section.vsize_ratio for section in sections)],
    ):
        summary += max(values), min(values)
    yield "sections", summary
    yield "overlay", astuple(overlay)


def _directories(directories: list[Directory]) -> Blocks:
    values = [0] * 2 * len(DIRECTORY_NAMES)
    for directory in directories[1:-1]:  # EMBER drops the last one
        place = _DIRECTORY_PLACES[directory.name]
        values[place : place + 2] = directory.size, directory.virtual_address
    yield "directories", values
    for flags in directories[:1]:
        yield "relocations", (flags.has_relocs, flags.has_dynamic_relocs)
