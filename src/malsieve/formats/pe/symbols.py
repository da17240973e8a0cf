"""Quick readers for imports and exports."""

import string
import struct
from collections.abc import Iterator, Sequence
from itertools import takewhile

import ordlookup
import pefile

from malsieve.formats.pe.image import Image, require
from malsieve.formats.pe.view import Library, Pe

# The characters that pefile accepts in each kind of name.
_ALPHANUMERIC = (string.ascii_letters + string.digits).encode()
_LIBRARY_ALPHABET = _ALPHANUMERIC + b"!#$%&'()-@^_`{}~+,.;=[]:\\/"
_IMPORT_ALPHABET = _ALPHANUMERIC + b"._?@$()<>"
_EXPORT_ALPHABET = _ALPHANUMERIC + b"!\"#$%&'()*+,-./:<>?[\\]^_`{|}~@"

_MAX_REPEATED_IMPORTS = 15
_MAX_REPEATED_ORDINALS = 120
_MAX_EXPORTS = pefile.MAX_SYMBOL_EXPORT_COUNT
_CORRUPT = "Export directory contains more than {}. Assuming corrupt."
_I386 = 0x14C


def read_imports(image: Image, pe: Pe) -> None:
    """Both import directories, which share one limit on the number of symbols."""
    reader = _ImportReader(image, pe)
    pe.imports, pe.delay_imports = reader.libraries("IMPORT"), reader.libraries("DELAY_IMPORT")
    if sum(len(library.functions) for library in pe.imports) < 20:
        names = [str(function) for library in pe.imports for function in library.functions]
        if sum(name.startswith(("LoadLibrary", "GetProcAddress")) for name in names) == 2:
            pe.warnings.append("Imported symbols contain entries typical of packed executables.")


class _ImportReader:
    def __init__(self, image: Image, pe: Pe) -> None:
        self.image, self.pe = image, pe
        self.width, self.layout = (8, "<Q") if pe.is_64bit else (4, "<I")
        self.by_ordinal = 1 << 8 * self.width - 1
        self.thunks_left: int = pefile.MAX_IMPORT_SYMBOLS

    def libraries(self, directory: str) -> list[Library]:
        descriptors = list(self._descriptors(directory))
        libraries = self.image.names([name for name, _ in descriptors], _LIBRARY_ALPHABET)
        named = [thunk for _, thunks in descriptors for thunk in thunks if thunk < self.by_ordinal]
        names = iter(self.image.names(named, _IMPORT_ALPHABET, skip=2))  # a hint comes first
        return [
            Library(
                library, [next(names) if t < self.by_ordinal else self._ordinal(library, t) for t in thunks]
            )
            for library, (_, thunks) in zip(libraries, descriptors, strict=True)
        ]

    def _descriptors(self, name: str) -> Iterator[tuple[int, list[int]]]:
        """The address of each library's name, and its thunks."""
        directory = self.pe.directory(name)
        if directory is None:
            return
        rva, layout = directory.address, "<5I" if name == "IMPORT" else "<8I"
        while any(fields := self.image.unpack(layout, rva)):
            if name == "IMPORT":
                lookups, _, _, library, addresses = fields
            else:
                attributes, library, _, addresses, lookups = fields[:5]
                require(attributes or self.pe.machine != _I386)  # the old form holds full addresses
            room = self.pe.file_size - self.image.locate(rva)[0]
            rva += struct.calcsize(layout)
            if rva > min(lookups, addresses):
                room = rva - min(lookups, addresses)
            tables = [self._thunks(table, room) for table in (lookups, addresses) if table]
            require(tables and tables[0] and len(tables[0]) - len(set(tables[0])) < _MAX_REPEATED_IMPORTS)
            yield library, tables[0]

    def _thunks(self, rva: int, room: int) -> list[int]:
        table = self.image.read_up_to(rva, min(room, self.thunks_left * self.width))
        capacity = len(table) // self.width
        thunks = list(takewhile(bool, memoryview(table)[: capacity * self.width].cast(self.layout[1])))  # type: ignore[call-overload]
        require(len(thunks) < capacity)
        self.thunks_left -= len(thunks) + 1
        end = rva + len(thunks) * self.width
        require(min(thunks, default=0) > end or not any(rva <= thunk <= end for thunk in thunks))
        return thunks

    def _ordinal(self, library: str, thunk: int) -> str | int:
        ordinal = thunk - self.by_ordinal
        require(0 < ordinal <= 0xFFFF)
        name = ordlookup.ordLookup(library.encode(), ordinal)
        return name.decode() if name else ordinal


def read_exports(image: Image, pe: Pe) -> None:
    rva, size = pe.directories["EXPORT"]
    base, count, named, address_table, name_table, index_table = image.unpack("<16x6I", rva)
    require(named <= count <= 0x10000)
    addresses = _table(image, address_table, count, "I")
    # pefile reads one name too many before it gives up on a long table.
    indices = _table(image, index_table, named, "H")[: _MAX_EXPORTS + 1]
    names = image.names(_table(image, name_table, named, "I")[: _MAX_EXPORTS + 1], _EXPORT_ALPHABET)
    require(max(indices, default=-1) < count)
    targets = [addresses[index] for index in indices]
    require(all(targets))
    require(len(set(names)) == len(names) or len(set(zip(names, targets, strict=True))) == len(names))
    image.locate(rva, size)  # an address in this range is that of a forwarder's name

    if len(names) > _MAX_EXPORTS:
        names, indices = names[:-1], indices[:-1]
        pe.warnings.append(_CORRUPT.format(f"{_MAX_EXPORTS} symbol entries"))
    unnamed = sorted(set(range(count)).difference(indices))
    pe.exports = [*names, *(base + index for index in _until_corrupt(unnamed, addresses, pe.warnings))]


def _until_corrupt(indices: list[int], addresses: Sequence[int], warnings: list[str]) -> Iterator[int]:
    repeats: dict[int, int] = {}
    for index in indices:
        if address := addresses[index]:
            repeats[address] = repeats.get(address, 0) + 1
            if repeats[address] > _MAX_REPEATED_ORDINALS:
                what = f"{_MAX_REPEATED_ORDINALS} repeated ordinal entries ({address:#x})"
                warnings.append(_CORRUPT.format(what))
                return
            if len(repeats) > _MAX_EXPORTS:
                warnings.append(_CORRUPT.format(f"{_MAX_EXPORTS} ordinal entries"))
                return
            yield index


def _table(image: Image, rva: int, count: int, code: str) -> Sequence[int]:
    if count == 0:
        require(rva == 0 or image.locate(rva))
        return ()
    return image.unpack(f"<{count}{code}", rva)
