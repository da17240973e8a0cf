"""Flags of a PE file's fixed headers.

They read nothing but the fields, under pefile's names, so a row of a header table raises them as a file does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from malsieve.features.flags.flag import Flag, Hit
from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample

_DOS_FIELDS = ("e_cblp", "e_cp", "e_cparhdr", "e_maxalloc", "e_sp", "e_lfarlc")
_USUAL_DOS_HEADERS = {
    (0x90, 3, 4, 0xFFFF, 0xB8, 0x40),  # Microsoft, GNU, Mono
    (0x90, 3, 0, 0xFFFF, 0x8B, 0x40),  # Go
    (0x78, 1, 4, 0, 0, 0x40),  # LLVM
    (0x50, 2, 4, 0xFFFF, 0xB8, 0x40),  # Borland
}
_LINKER_VERSIONS = {*range(2, 15), 48}  # 48 is the C# compiler's
_USUAL_BASES = {0x400000, 0x1000000, 0x100000000, 0x140000000}
_PAGE = 0x1000

_RELOCS_STRIPPED, _DLL = 0x1, 0x2000
_OBSOLETE = 0x10 | 0x80 | 0x8000  # trim the working set; bytes reversed, low and high
_DYNAMIC_BASE, _NX_COMPAT, _NO_SEH, _GUARD_CF = 0x40, 0x100, 0x400, 0x4000


@dataclass(frozen=True)
class Rule:
    name: str
    meaning: str
    fields: tuple[str, ...]
    holds: Callable[..., object]  # of the values of `fields`
    attack: str = ""

    def raised_by(self, header: Mapping[str, int]) -> bool:
        return bool(self.holds(*map(header.__getitem__, self.fields)))

    def test(self, sample: Sample) -> Hit | None:
        pe = sample.view(read_pe)
        if pe is None or not self.raised_by(pe.header):
            return None
        values = ", ".join(f"{name} = {pe.header[name]:#x}" for name in self.fields)
        return Hit(values, 0 if self.fields[0].startswith("e_") else pe.header["e_lfanew"])


RULES = (
    # What kind of program it is. These accuse nobody, but change what the other flags mean.
    Rule("library", "A DLL, not a program", ("Characteristics",), lambda bits: bits & _DLL),
    Rule("64-bit", "Built for a 64-bit processor", ("Magic",), lambda magic: magic == 0x20B),
    Rule("no-console", "Runs without a console", ("Subsystem",), lambda subsystem: subsystem == 2),
    Rule(
        "keeps-symbols", "Keeps a table of symbols", ("NumberOfSymbols",), lambda count: 0 < count < 1 << 20
    ),
    Rule("has-version", "States an image version", ("MajorImageVersion",), bool),
    Rule("no-seh", "Uses no structured exception handlers", ("DllCharacteristics",), lambda b: b & _NO_SEH),
    # How carefully it was built.
    Rule("no-checksum", "Has no checksum", ("CheckSum",), lambda checksum: checksum == 0),
    Rule(
        "no-aslr", "Does not ask for a random address", ("DllCharacteristics",), lambda b: ~b & _DYNAMIC_BASE
    ),
    Rule("no-dep", "Lets its data be run as code", ("DllCharacteristics",), lambda b: ~b & _NX_COMPAT),
    Rule("no-cfg", "Has no control-flow guard", ("DllCharacteristics",), lambda b: ~b & _GUARD_CF),
    Rule("no-relocations", "Loads at one address only", ("Characteristics",), lambda b: b & _RELOCS_STRIPPED),
    Rule(
        "obsolete-bits",
        "Sets header bits that Windows has retired",
        ("Characteristics",),
        lambda b: b & _OBSOLETE,
    ),
    Rule(
        "old-linker",
        "Linked by a Visual Studio from before 2005",
        ("MajorLinkerVersion",),
        lambda v: 4 <= v < 8,
    ),
    Rule(
        "rare-linker",
        "States a linker version that the common tool chains do not",
        ("MajorLinkerVersion",),
        lambda version: version not in _LINKER_VERSIONS,
    ),
    Rule(
        "impossible-windows",
        "Asks for a version of Windows other than 4, 5, 6 or 10",
        ("MajorOperatingSystemVersion",),
        lambda version: version not in (4, 5, 6, 10),
    ),
    # Signs that the headers were written or changed by something other than a linker.
    Rule(
        "rare-dos-header",
        "The DOS header is not one that the common linkers write",
        _DOS_FIELDS,
        lambda *fields: fields not in _USUAL_DOS_HEADERS,
    ),
    Rule(
        "misplaced-pe-header",
        "The PE header leaves no room for a DOS stub, or lies far in",
        ("e_lfanew",),
        lambda offset: not 0x78 <= offset <= 0x200,
        "T1027.002",
    ),
    Rule(
        "dangling-symbols",
        "Counts symbols, but has no table of them, or too many to be true",
        ("PointerToSymbolTable", "NumberOfSymbols"),
        lambda table, count: count and (not table or count >= 1 << 20),
    ),
    Rule(
        "rare-loader-fields",
        "Sets reserved loader flags, or lacks the usual 16 data directories",
        ("LoaderFlags", "NumberOfRvaAndSizes"),
        lambda flags, directories: flags or directories != 16,
        "T1622",
    ),
    Rule(
        "rare-alignment",
        "Aligns its sections as linkers do not",
        ("SectionAlignment", "FileAlignment"),
        lambda memory, file: memory not in (_PAGE, 2 * _PAGE) or file not in (0x200, _PAGE),
    ),
    Rule(
        "ragged-image-size",
        "The image's size is no multiple of its alignment",
        ("SizeOfImage", "SectionAlignment"),
        lambda size, alignment: not alignment or size % alignment,
    ),
    Rule(
        "rare-image-base",
        "A program that loads at an unusual address",
        ("ImageBase", "Characteristics"),
        lambda base, bits: base not in _USUAL_BASES and not bits & _DLL,
    ),
    Rule(
        "rare-heap",
        "Commits more heap than it reserves, or reserves an unusual amount",
        ("SizeOfHeapCommit", "SizeOfHeapReserve"),
        lambda commit, reserve: commit > reserve or reserve != 0x100000,
    ),
    # The layout that packers and file infectors leave.
    Rule("few-sections", "Has fewer than three sections", ("NumberOfSections",), lambda count: count < 3),
    Rule("many-sections", "Has more than seven sections", ("NumberOfSections",), lambda count: count > 7),
    Rule(
        "entry-without-code",
        "Has an entry point, but declares no code",
        ("AddressOfEntryPoint", "SizeOfCode"),
        lambda entry, code: entry and not code,
        "T1027.002",
    ),
    Rule(
        "entry-in-headers",
        "Starts to run inside its own headers",
        ("AddressOfEntryPoint", "SizeOfHeaders"),
        lambda entry, headers: 0 < entry < headers,
        "T1027.002",
    ),
    Rule(
        "entry-outside-code",
        "Starts to run outside the code that it declares",
        ("AddressOfEntryPoint", "BaseOfCode", "SizeOfCode"),
        lambda entry, start, size: entry and not 0 <= entry - start < size,
        "T1027.002",
    ),
    Rule(
        "entry-at-end",
        "Starts to run in the last 2% of its code, as stubs do",
        ("AddressOfEntryPoint", "BaseOfCode", "SizeOfCode"),
        lambda entry, start, size: 0.98 * size <= entry - start < size,
    ),
    Rule(
        "late-code", "The code is not the first thing in memory", ("BaseOfCode",), lambda at: at > 2 * _PAGE
    ),
    Rule(
        "room-to-unpack",
        "Reserves more blank memory than it has code and data",
        ("SizeOfUninitializedData", "SizeOfCode", "SizeOfInitializedData"),
        lambda blank, code, data: blank > code + data,
        "T1027.002",
    ),
    Rule(
        "undeclared-memory",
        "The image is far larger than the code and data that it declares",
        ("SizeOfImage", "SizeOfCode", "SizeOfInitializedData", "SizeOfUninitializedData"),
        lambda image, *parts: image > 1.5 * sum(parts) + 16 * _PAGE,
        "T1027.002",
    ),
    Rule(
        "sizes-disagree",
        "Declares more code and data than the image holds",
        ("SizeOfImage", "SizeOfCode", "SizeOfInitializedData"),
        lambda image, code, data: code + data > image,
    ),
    Rule(
        "mostly-data",
        "Carries over 100 kB of data, and three times as much as code",
        ("SizeOfInitializedData", "SizeOfCode"),
        lambda data, code: code and data > max(100_000, 3 * code),
        "T1027.009",
    ),
    Rule(
        "hardly-any-data",
        "Carries over 100 kB of code, and under a twentieth of that in data",
        ("SizeOfCode", "SizeOfInitializedData"),
        lambda code, data: code > max(100_000, 20 * data),
    ),
)

FLAGS = tuple(Flag(rule.name, rule.meaning, ", ".join(rule.fields), rule.test, rule.attack) for rule in RULES)
