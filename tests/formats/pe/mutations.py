"""Seeded damage to clean programs, aimed at the structures that pefile reads, and pefile's view of it."""

import struct
from collections import defaultdict

import pefile

from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample


class PlainPefile(pefile.PE):
    def close(self):
        """Skips a garbage collection."""


def mutants(original, random):
    pe = PlainPefile(data=original)
    places = defaultdict(list)
    for structure in pe.__structures__:
        kind = "directories" if "DIRECTORY_ENTRY_" in structure.name else structure.name
        places[kind].append((structure.get_file_offset(), structure.sizeof()))
    symbols = [symbol for entry in getattr(pe, "DIRECTORY_ENTRY_IMPORT", []) for symbol in entry.imports]
    if exports := getattr(pe, "DIRECTORY_ENTRY_EXPORT", None):
        symbols += exports.symbols
        tables = [
            getattr(exports.struct, f"AddressOf{name}") for name in ("Functions", "Names", "NameOrdinals")
        ]
        places["export tables"] = [(pe.get_offset_from_rva(rva), 16) for rva in tables]
    places["names"] = [(symbol.name_offset, 12) for symbol in symbols if getattr(symbol, "name_offset", None)]
    places["version keys"] = [(offset + 6, 32) for offset, _ in places["String"] + places["StringTable"]]
    places["rich"] = [(0x80, 0x60)]
    first_directory = pe.OPTIONAL_HEADER.DATA_DIRECTORY[0].get_file_offset()
    places["directory count"] = [(first_directory - 4, 1)]
    places["alignments"] = [(pe.OPTIONAL_HEADER.get_field_absolute_offset("SectionAlignment"), 8)]
    kinds = [spans for spans in places.values() if spans]
    kinds += [places["directories"], places["IMAGE_SECTION_HEADER"]] * 3
    edges = [len(original), pe.OPTIONAL_HEADER.SizeOfImage]
    for section in pe.sections:
        edges += [
            section.VirtualAddress + size for size in (0, section.SizeOfRawData, section.Misc_VirtualSize)
        ]

    while True:
        data = bytearray(original)
        for _ in range(random.choice([1, 1, 2, 3, 6])):
            offset, size = random.choice(random.choice(kinds))
            _damage(data, offset + random.randrange(size), edges, random)
        if random.random() < 0.05:
            del data[
                random.choice([random.randrange(len(data)), random.choice(random.choice(kinds))[0] + 3]) :
            ]
        yield bytes(data)


def _damage(data, offset, edges, random):
    if random.random() < 0.4 or offset + 4 > len(data):
        offset = min(offset, len(data) - 1)
        data[offset] = random.choice(
            [0, 0xFF, random.randrange(16), random.randrange(256), data[offset] ^ 1 << random.randrange(8)]
        )
        return
    offset &= ~3
    old, neighbour = (
        struct.unpack_from("<I", data, at)[0] for at in (offset, max(0, offset - 4 * random.randint(1, 5)))
    )
    nudge = random.choice([0, 1, 2, 4, 8, 12, 20, 0x200, 0x1000]) * random.choice([-1, 1])
    value = random.choice(
        [0, 0xFFFFFFFF, old + nudge, old ^ 1 << 31, neighbour, random.choice(edges) + nudge]
    )
    struct.pack_into("<I", data, offset, value & 0xFFFFFFFF)


def by_pefile(data):
    """None for no PE file. Raises where pefile itself breaks."""
    try:
        pe = PlainPefile(data=data)
    except (pefile.PEFormatError, AttributeError):
        return None

    def names(symbols):
        return [symbol.name.decode() if symbol.name else symbol.ordinal for symbol in symbols]

    def libraries(directory):
        return [(entry.dll.decode(), names(entry.imports)) for entry in getattr(pe, directory, [])]

    def leaves(directory, path=()):
        for entry in directory.entries if directory else []:
            here = (*path, entry.id if entry.name is None else str(entry.name.decode()))
            yield from leaves(entry.directory, here) if hasattr(entry, "directory") else [(*here, 0)[:2]]

    exports = getattr(pe, "DIRECTORY_ENTRY_EXPORT", None)
    structures = (pe.DOS_HEADER, pe.FILE_HEADER, pe.OPTIONAL_HEADER)
    return {
        "header": {key: getattr(s, key) for s in structures for (key,) in s.__keys__ if "e_res" not in key},
        "directories": [(entry.VirtualAddress, entry.Size) for entry in pe.OPTIONAL_HEADER.DATA_DIRECTORY],
        "sections": [
            (s.Characteristics, s.get_data(), s.contains_rva(pe.OPTIONAL_HEADER.AddressOfEntryPoint))
            for s in pe.sections
        ],
        "imports": libraries("DIRECTORY_ENTRY_IMPORT"),
        "delay imports": libraries("DIRECTORY_ENTRY_DELAY_IMPORT"),
        "exports": names(exports.symbols) if exports else [],
        "resources": list(leaves(getattr(pe, "DIRECTORY_ENTRY_RESOURCE", None))),
        "debug": [entry.struct.Type for entry in getattr(pe, "DIRECTORY_ENTRY_DEBUG", [])],
        "rich": pe.RICH_HEADER.values if pe.RICH_HEADER else [],
        "relocations": (pe.has_relocs(), pe.has_dynamic_relocs()),
        "overlay": pe.get_overlay_data_start_offset(),
        "warnings": sorted(pe.get_warnings()),
    }


def by_malsieve(data):
    pe = read_pe(Sample(data))
    if pe is None or "AttributeError" in pe.failures.values():
        return None
    return {
        "header": pe.header,
        "directories": list(pe.directories.values()),
        "sections": [
            (s.flags, data[s.span.start : s.span.end], s.contains(pe.entry_point)) for s in pe.sections
        ],
        "imports": list(pe.imports),
        "delay imports": list(pe.delay_imports),
        "exports": list(pe.exports),
        "resources": [(resource.type, resource.name) for resource in pe.resources],
        "debug": list(pe.debug_types),
        "rich": [number for entry in pe.rich for number in entry],
        "relocations": (pe.has_relocations, pe.has_dynamic_relocations),
        "overlay": pe.overlay and pe.overlay.start,
        "warnings": sorted(pe.warnings),
    }
