"""Files in a Windows program's resources and overlay. An installer's or packer's own format gets a note."""

from malsieve.formats.containers._carving import carved
from malsieve.formats.containers._overlay import not_unpacked, overlay
from malsieve.formats.identify import holds_file
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.pe import Pe, read_pe
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice

_SMALLEST_FILE = 32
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
    b"ISSetupStream": "InstallShield",
    b"AU3!EA0": "AutoIt",
    b"MEI\x0c\x0b\x0a\x0b\x0e": "PyInstaller",
}


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data, pe = sample.data, sample.view(read_pe)
    if pe is None:
        yield from overlay(data, 2, 2)
        return
    for start, end in dict.fromkeys(_files_in_resources(data, pe)):
        yield Member(f"(resource at {start})", Slice(data, start, end))
    start = pe.overlay.start if pe.overlay else len(data)
    if "RESOURCE" in pe.failures:
        yield from carved(data, 2, start)
    signature = pe.certificate_table
    stop = signature.start if signature and signature.start >= start else len(data)
    yield from overlay(data, start, stop)
    yield from map(not_unpacked, _tools(data, pe, start, stop))


def _files_in_resources(data: Data, pe: Pe) -> list[tuple[int, int]]:
    return [
        (start, end)
        for start, end in (resource.span for resource in pe.resources)
        if end - start >= _SMALLEST_FILE and start and holds_file(data[start : min(end, start + 1024)])
    ]


def _tools(data: Data, pe: Pe, start: int, stop: int) -> list[str]:
    tools = {_SECTION_MARKS[section.name] for section in pe.sections if section.name in _SECTION_MARKS}
    if start < stop:
        edges = data[start : min(stop, start + 1024)] + data[max(start, stop - 1024) : stop]
        tools |= {tool for mark, tool in _OVERLAY_MARKS.items() if mark in edges}
    return sorted(tools)
