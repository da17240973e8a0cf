"""7z. libarchive cannot decrypt it and py7zr is LGPL, so its structure is read here, around liblzma."""

from collections.abc import Iterator

from zlib_ng import zlib_ng

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.containers._shared import libarchive
from malsieve.formats.containers._shared.findings import as_gap, guarded, leftover, no_password
from malsieve.formats.containers._shared.single_file import inner_name
from malsieve.formats.containers.seven_zip.coders import AES, PPMD, decoded
from malsieve.formats.containers.seven_zip.header import (
    ENCODED_HEADER,
    HEADER,
    SIGNATURE_SIZE,
    Folder,
    Header,
    corrupt,
)
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import DataFile, Reader, Slice, checked, exactly, fields, gathered, is_sound

_LARGEST_HEADER = 64 * MIB


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    data = sample.data
    start_crc, offset, size, crc = fields("<8xIQQI", data)
    if start_crc != zlib_ng.crc32(data[12:SIGNATURE_SIZE]):  # 7-Zip may still find the files, by searching
        yield as_gap(corrupt())
    start = SIGNATURE_SIZE + offset
    covered = [(0, SIGNATURE_SIZE), (start, start + size), (len(data), len(data))]
    header = Header(gathered(checked(Slice(data, start, start + size), crc), _LARGEST_HEADER) or b"\1\0")
    if header.skip_if(ENCODED_HEADER):
        header, packed = _decoded_header(data, header.folders(), unpacking.passwords)
        covered += packed
    if not header.skip_if(HEADER):
        raise corrupt()
    folders, names = header.contents()
    methods = {coder.method for folder in folders for coder in folder.coders}
    if PPMD in methods and AES not in methods:
        yield from guarded(libarchive.members(DataFile(data), "7zip"))
    else:
        yield from _files(sample, folders, iter(names), unpacking.passwords)
    reached = 0
    for first, last in sorted(covered + [part for folder in folders for part in folder.packed.values()]):
        yield from leftover(data, reached, first)
        reached = max(reached, last)


def _decoded_header(
    data: Data, folders: list[Folder], passwords: tuple[str, ...]
) -> tuple[Header, list[tuple[int, int]]]:
    if len(folders) != 1:
        raise corrupt()
    (folder,) = folders
    chunks = decoded(data, folder, _password(data, folder, passwords, "the list of files"))
    header = gathered(checked(chunks, folder.files[0][1]), _LARGEST_HEADER)
    return Header(header), list(folder.packed.values())


def _files(
    sample: Sample, folders: list[Folder], names: Iterator[str], passwords: tuple[str, ...]
) -> Unpacked:
    for folder in folders:
        named = [(next(names, "") or inner_name(sample), *file) for file in folder.files]
        what = named[0][0] + (f" (with {len(named) - 1:,} more)" if len(named) > 1 else "")
        try:
            reader = Reader(decoded(sample.data, folder, _password(sample.data, folder, passwords, what)))
        except Unread as fault:
            yield as_gap(fault)
            continue
        for name, size, crc in named:
            yield Member(name, checked(reader.take(size), crc))
            if reader.fault:
                break  # the gap of this file stands for those behind it


def _password(data: Data, folder: Folder, passwords: tuple[str, ...], what: str) -> str:
    """7z has no check of a password but to decode with it."""
    methods = {coder.method for coder in folder.coders}
    if AES not in methods:
        return ""
    if PPMD in methods:
        raise Unread("unsupported", f"{what} is both encrypted and compressed with PPMd")
    size, crc = folder.files[0]
    for password in passwords:
        if is_sound(checked(exactly(decoded(data, folder, password), size), crc)):
            return password
    raise no_password(what)
