"""pefile's reading, which defines the view. It gets whatever the quick readers find odd."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import pefile

from malsieve.formats.pe.view import (
    DIRECTORY_NAMES,
    SECTION_FIELDS,
    Directory,
    Library,
    Pe,
    Resource,
    Section,
)
from malsieve.formats.sample import Data
from malsieve.formats.span import Span

STEPS_PER_DIRECTORY = 3_000_000  # a step is about a microsecond of pefile's time
_BYTES_PER_STEP = 16384


class TooMuchWork(Exception):
    """A directory is built so that pefile would need minutes or gigabytes for it."""


class _MeteredData:
    """A file's bytes, with a budget for the work done on them."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.find = data.find
        self.steps_left = STEPS_PER_DIRECTORY

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, part: slice) -> bytes:
        copied = self.data[part]
        self.spend(len(copied) // _BYTES_PER_STEP)
        return copied

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise TooMuchWork


class Reference(pefile.PE):  # type: ignore[misc]
    """Parses the headers at once and directories on request, each within a budget of work."""

    def __init__(self, data: Data) -> None:
        self._meter = _MeteredData(data)
        super().__init__(data=self._meter, fast_load=True)
        self.__structures__: deque[object] = deque(maxlen=0)  # kept only for writing the file back

    def headers(self) -> Pe:
        structures = (self.DOS_HEADER, self.FILE_HEADER, self.OPTIONAL_HEADER)
        fields = {key: getattr(structure, key) for structure in structures for (key,) in structure.__keys__}
        entries = zip(DIRECTORY_NAMES, self.OPTIONAL_HEADER.DATA_DIRECTORY, strict=False)
        return Pe(
            len(self.__data__),
            {name: value for name, value in fields.items() if isinstance(value, int)},
            {name: Directory(entry.VirtualAddress, entry.Size) for name, entry in entries},
            [self._section(section) for section in self.sections],
            list(self.get_warnings()),
        )

    def read(self, part: str, pe: Pe) -> None:
        """Add one directory, or the Rich header, to the view."""
        self._meter.steps_left = STEPS_PER_DIRECTORY
        self.get_warnings().clear()
        try:
            if part == "RICH":
                values = (self.parse_rich_header() or {}).get("values", [])
                pe.rich = list(zip(values[::2], values[1::2], strict=True))
            else:
                self.parse_data_directories(DIRECTORY_NAMES.index(part))
                _copy(part, getattr(self, f"DIRECTORY_ENTRY_{part}", None), pe)
        except Exception as error:  # hostile files trip pefile in many ways; the other parts still count
            pe.failures[part] = type(error).__name__
        pe.warnings += self.get_warnings()

    def overlay_start(self) -> int:
        self._meter.steps_left = STEPS_PER_DIRECTORY
        start: int | None = self.get_overlay_data_start_offset()
        return len(self.__data__) if start is None else start

    def _section(self, section: Any) -> Section:
        section.contains_rva(0)  # works out its addresses
        offset = section.get_PointerToRawData_adj()
        return Section._make(
            (
                Section.decode_name(section.Name),
                *(getattr(section, name) for name in SECTION_FIELDS),
                section.get_file_offset(),
                range(section.section_min_addr, section.section_max_addr),
                offset,
                Span.within(len(self.__data__), offset, section.SizeOfRawData),
            )
        )

    # The rest overrides pefile. Each of its loops passes through the meter, weighted by time and memory.

    def close(self) -> None:
        """pefile's own forces a garbage collection."""

    def __unpack_data__(self, format: Any, data: bytes, file_offset: int) -> Any:
        structure = super().__unpack_data__(format, data, file_offset)
        self._meter.spend(4 + len(data) // _BYTES_PER_STEP + (structure.sizeof() // 64 if structure else 0))
        return structure

    def get_data(self, rva: int = 0, length: int | None = None) -> bytes:
        data: bytes = super().get_data(rva, length)
        unwind_codes = min(len(data), 512) // 2  # each would become an object
        self._meter.spend(8 + unwind_codes + len(data) // 16)
        return data

    def get_string_from_data(self, offset: int, data: bytes) -> bytes:
        text: bytes = super().get_string_from_data(offset, data)
        self._meter.spend(len(text) // 16)
        return text

    def get_word_from_data(self, data: bytes, offset: int) -> Any:
        self._meter.spend(1)
        return super().get_word_from_data(data, offset)

    def get_section_by_rva(self, rva: int) -> Any:
        self._meter.spend(len(self.sections) // 16)
        return super().get_section_by_rva(rva)

    def get_section_by_offset(self, offset: int) -> Any:
        self._meter.spend(len(self.sections) // 8)
        return super().get_section_by_offset(offset)

    def parse_relocations(self, data_rva: int, rva: int, size: int) -> list[object]:
        super().parse_relocations(data_rva, rva, size)  # for its warnings; the entries would fill memory
        return []


def _copy(part: str, parsed: Any, pe: Pe) -> None:
    if parsed is None:
        return
    match part:
        case "IMPORT":
            pe.imports = _libraries(parsed)
        case "DELAY_IMPORT":
            pe.delay_imports = _libraries(parsed)
        case "EXPORT":
            pe.exports = _symbols(parsed.symbols)
        case "RESOURCE":
            pe.resources = list(_resources(parsed, (), pe))
        case "DEBUG":
            pe.debug_types = [entry.struct.Type for entry in parsed]
        case "BASERELOC":
            pe.has_relocations = True
        case "LOAD_CONFIG":
            pe.has_dynamic_relocations = bool(parsed.dynamic_relocations)


def _libraries(descriptors: Sequence[Any]) -> list[Library]:
    return [Library(entry.dll.decode(), _symbols(entry.imports)) for entry in descriptors]


def _symbols(symbols: Sequence[Any]) -> list[str | int]:
    return [symbol.name.decode() if symbol.name else symbol.ordinal for symbol in symbols]


def _resources(directory: Any, parents: tuple[str | int, ...], pe: Pe) -> Iterator[Resource]:
    """The leaves at any depth, although a sound tree has three levels."""
    for entry in directory.entries:
        path = (*parents, entry.id if entry.name is None else entry.name.decode())
        if hasattr(entry, "directory"):
            yield from _resources(entry.directory, path, pe)
        else:
            leaf = entry.data.struct
            name = path[1] if parents else 0
            yield Resource(path[0], name, entry.id or 0, pe.span_of(leaf.OffsetToData, leaf.Size))
