"""OLE compound files: every stream, the objects embedded in them, and the source of macros."""

import re
from collections.abc import Iterator

from malsieve.core.limits import MIB
from malsieve.core.report import Gap
from malsieve.formats import vba
from malsieve.formats.compound import Compound, Stream, read_compound
from malsieve.formats.containers._shared.findings import guarded, leftover, note
from malsieve.formats.containers._shared.package import packaged
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Sample
from malsieve.formats.streams import Decompressed, Slice, fields, gathered, has_zlib_header, head_of

_LARGEST_SLIDE_STREAM = 512 * MIB
_SLIDE_OBJECT = re.compile(rb"\x11\x10(?<=[\0\x10]\0..)(?=.{8}[\x08-\x78]|.{4}\xd0\xcf\x11\xe0)", re.DOTALL)
_WORKBOOK_PASSWORD = re.compile(rb"\x09\x08(?:\x10\0.{16}|\x08\0.{8})(?:\x86\0\0\0)?\x2f\0", re.DOTALL)
_ENCRYPTED_SLIDES = (0xF3D1C4DF).to_bytes(4, "little")
_MSI_LETTERS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz._"


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    file = sample.view(read_compound)
    yield from _streams(file)
    if file.is_cut:
        yield Gap("damaged", "a part of the OLE directory or sector table is missing")
    for module in vba.modules(file):
        yield Member(f"{module.stream.folder}{module.stream.name}.vba", module.source())
    if vba.is_capped(sample.view(vba.macros)):
        yield Gap("limit", "there is more macro source than the heuristics read")
    if _is_encrypted(file):
        from malsieve.formats.containers.ole.ciphers import decrypted

        yield Member("(decrypted)", decrypted(sample.data, file, unpacking.passwords))
    yield from leftover(sample.data, file.end)


def _streams(file: Compound) -> Unpacked:
    for stream in file.streams:
        if not stream.size:
            continue
        path = stream.folder + _name(file, stream)
        if stream.is_orphan:
            yield note("unlisted-entry", f"{path} is in the OLE directory, but in none of its folders")
        yield Member(path, stream)
        kind = stream.name.upper()
        if kind == "\1OLE10NATIVE":
            yield from guarded(packaged(stream, 4), path)
        elif kind == "POWERPOINT DOCUMENT":
            yield from guarded(_slide_objects(stream), path)
        elif stream.folder and _is_encrypted_part(stream):
            yield Gap("encrypted", f"{path}: the embedded document is encrypted")


def _name(file: Compound, stream: Stream) -> str:
    if stream.name.upper() == "__SUBSTG1.0_37010102":  # an Outlook attachment, whose name is beside it
        for suffix, encoding in (("3707001F", "utf-16-le"), ("3707001E", "cp1252")):
            if name := file.stream(f"__substg1.0_{suffix}", stream.folder):
                return head_of(name, 512).decode(encoding, "replace").rstrip("\0")
    return "".join(map(_spelt, stream.name))


def _spelt(letter: str) -> str:
    """Windows Installer packs two letters into one. Office starts some names with a control character."""
    code = ord(letter) - 0x3800
    if 0 <= code < 0x1000:
        return _MSI_LETTERS[code & 63] + _MSI_LETTERS[code >> 6]
    if 0x1000 <= code < 0x1040:
        return _MSI_LETTERS[code & 63]
    return "" if letter < " " or code == 0x1040 else letter


def _slide_objects(stream: Stream) -> Iterator[Member]:
    """PowerPoint keeps objects and macros in records of its own ([MS-PPT] 2.10.34), mostly compressed."""
    records = gathered(stream, _LARGEST_SLIDE_STREAM)
    for found in _SLIDE_OBJECT.finditer(records):
        is_compressed, size, full_size = fields("<H2xII", records, found.start() - 2)
        start = found.end() + 4
        name = f"(object at {start})"
        if start + size > len(records):
            continue
        if not is_compressed:
            yield Member(name, Slice(records, start, start + size))
        elif has_zlib_header(records, start + 4):
            yield Member(name, Decompressed(Slice(records, start + 6, start + size), size=full_size))


def _is_encrypted(file: Compound) -> bool:
    return any(_is_encrypted_part(stream) for stream in file.streams if not stream.folder)


def _is_encrypted_part(stream: Stream) -> bool:
    match stream.name.upper():
        case "ENCRYPTEDPACKAGE" | "\tDRMCONTENT":
            return True
        case "WORDDOCUMENT":
            return bool(int.from_bytes(head_of(stream, 12)[11:]) & 1)
        case "WORKBOOK" | "BOOK":
            return bool(_WORKBOOK_PASSWORD.match(head_of(stream, 32)))
        case "CURRENT USER":
            return head_of(stream, 16)[12:] == _ENCRYPTED_SLIDES
    return False
