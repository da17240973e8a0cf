"""Files in a Windows program's resources and overlay. An installer's or packer's own format gets a note."""

from collections.abc import Iterator

from malsieve.core.report import Gap
from malsieve.formats.containers._shared.carving import carved
from malsieve.formats.containers._shared.overlay import not_unpacked, overlay
from malsieve.formats.identify import has_magic, holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.pe import Pe, read_pe
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_SMALLEST_FILE = 32
_MOST_STUB_IMPORTS = 16
_SECTION_MARKS = {
    "UPX0": "UPX",
    "UPX1": "UPX",
    ".aspack": "ASPack",
    ".petite": "Petite",
    ".MPRESS1": "MPRESS",
    ".Upack": "Upack",
    ".WWP32": "WWPack32",
    ".taz": "PESpin",
    "yC": "Yoda's Crypter",
    ".nsp0": "NsPack",
    ".themida": "Themida",
    ".vmp0": "VMProtect",
    ".enigma1": "Enigma",
    ".wixburn": "WiX Burn",
}
_OVERLAY_MARKS = {
    b"\xef\xbe\xad\xdeNullsoftInst": "NSIS",
    b"zlb\x1a": "Inno Setup",
    b"Inno Setup": "Inno Setup",
    b"InstallShield": "InstallShield",
    b"\0Disk1\\": "InstallShield",
    b"ISSetupStream": "InstallShield",
    b"AU3!EA0": "AutoIt",
    b"MEI\x0c\x0b\x0a\x0b\x0e": "PyInstaller",
}


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, pe = sample.data, sample.view(read_pe)
    if pe is None:
        yield Gap("damaged", "the program's headers cannot be read")
        yield from overlay(data, 2, 2)
        return
    for part, error in pe.failures.items():  # the models saw less than the program, or no program at all
        yield Gap(
            "limit" if error == "TooMuchWork" else "damaged", f"the program's {part} table cannot be read"
        )
    resources = [Slice(data, *span) for span in dict.fromkeys(_files_in_resources(data, pe))]
    for resource in resources:
        yield Member(f"(resource at {resource.start})", resource)
    # Where the headers run past the end, pefile's overlay is the whole file, which is no member of itself.
    start = max(pe.overlay.start, 2) if pe.overlay else len(data)
    if "RESOURCE" in pe.failures:
        yield from carved(data, 2, start, resources)
    signature = pe.certificate_table
    stop = signature.start if signature and signature.start >= start else len(data)
    yield from overlay(data, start, stop, resources)
    yield from map(not_unpacked, _tools(data, pe, start, stop))


def _files_in_resources(data: Data, pe: Pe) -> Iterator[tuple[int, int]]:
    for _, _, _, (start, end) in pe.resources:
        is_candidate = start and end - start >= _SMALLEST_FILE and has_magic(data, start)
        if is_candidate and holds_file(data[start : min(end, start + 1024)]):
            yield start, end


def _tools(data: Data, pe: Pe, start: int, stop: int) -> list[str]:
    tools = {_SECTION_MARKS[section.name] for section in pe.sections if section.name in _SECTION_MARKS}
    if start < stop:
        edges = data[start : min(stop, start + 1024)] + data[max(start, stop - 1024) : stop]
        tools |= {tool for mark, tool in _OVERLAY_MARKS.items() if mark in edges}
    return sorted(tools) or (["an unnamed packer"] if _unpacks_itself(pe) else [])


def _unpacks_itself(pe: Pe) -> bool:
    """It starts in memory that it can rewrite, and imports little but the means to import the rest."""
    entry = pe.section_at(pe.entry_point)
    if not pe.entry_point or (entry and not entry.writable) or len(pe.sections) < 2:
        return False
    return sum(len(library.functions) for library in pe.imports) <= _MOST_STUB_IMPORTS
