"""Disc images. One disc may hold several directory trees, and each system picks its own, so all are read."""

from collections.abc import Iterator
from itertools import chain, count, takewhile

from malsieve.core.errors import Unread
from malsieve.formats.containers._shared.findings import guarded, note
from malsieve.formats.containers.iso import udf
from malsieve.formats.containers.iso.udf import SECTOR, File
from malsieve.formats.member import Member, Unpacked, Unpacking
from malsieve.formats.sample import Data, Sample
from malsieve.formats.streams import Slice, fields

_PRIMARY, _SUPPLEMENTARY = b"\1CD001", b"\2CD001"
_DESCRIPTORS = (b"CD001", b"BEA01", b"NSR02", b"NSR03", b"BOOT2", b"TEA01")
_FOLDER, _CONTINUES = 0x02, 0x80
_BOOT_RECORD, _BOOTABLE = b"\0CD001\1EL TORITO", 0x88
_FLOPPY_SIZES = {1: 1200 << 10, 2: 1440 << 10, 3: 2880 << 10}


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    seen: set[tuple[tuple[int, int], ...]] = set()
    trees = list(_trees(sample.data))
    if not trees:
        raise Unread("damaged", "the disc image has no directory tree")
    for number, (kind, files) in enumerate(trees):
        yield from guarded(_unseen(sample.data, files, seen, kind if number else None), f"the {kind} tree")
    yield from _boot_images(sample.data, {extents[0][0] for extents in seen})


def _unseen(
    data: Data, files: Iterator[File], seen: set[tuple[tuple[int, int], ...]], later: str | None
) -> Unpacked:
    for name, extents in files:
        if extents and extents not in seen:
            seen.add(extents)
            if later:
                yield note(
                    "tree-mismatch", f"{name} is not in every directory tree, but is in the {later} one"
                )
            slices = [Slice(data, *extent) for extent in extents]
            yield Member(name, slices[0] if len(slices) == 1 else chain(*slices))


def _descriptors(data: Data) -> dict[int, bytes]:
    """The kind of each volume descriptor, by its offset."""
    places = takewhile(lambda at: data[at + 1 : at + 6] in _DESCRIPTORS, count(16 * SECTOR, SECTOR))
    return {at: data[at : at + 6] for at in places}


def _boot_images(data: Data, listed: set[int]) -> Iterator[Member]:
    """Those in the El Torito catalogue that start where no file does. 7-Zip shows them as files."""
    if data[17 * SECTOR : 17 * SECTOR + len(_BOOT_RECORD)] != _BOOT_RECORD:
        return
    catalogue = fields("<71xI", data, 17 * SECTOR)[0] * SECTOR
    for at in range(catalogue + 32, catalogue + SECTOR, 32):
        mark, medium, blocks, sector = fields("<BB4xHI", data, at)
        if mark in (0, _BOOTABLE) and sector and (start := sector * SECTOR) not in listed:
            size = _FLOPPY_SIZES.get(medium & 0xF, blocks * 512)
            yield Member(f"(boot image at {start})", Slice(data, start, min(start + size, len(data))))


def _trees(data: Data) -> Iterator[tuple[str, Iterator[File]]]:
    """Those with the best names first."""
    descriptors = _descriptors(data)
    if {b"\0NSR02", b"\0NSR03"} & set(descriptors.values()):
        yield "UDF", udf.files(data)
    visited: set[int] = set()
    for wanted, kind in ((_SUPPLEMENTARY, "Joliet"), (_PRIMARY, "ISO 9660")):
        for at in [at for at, found in descriptors.items() if found == wanted]:
            yield kind, _files(data, at, visited)


def _files(data: Data, descriptor: int, visited: set[int]) -> Iterator[File]:
    escape, block, root, root_size = fields("<88x2s38xH28xI4xI", data, descriptor)
    encoding = "utf-16-be" if escape == b"%/" else "latin-1"
    folders = [("", root * block, root * block + root_size)]
    while folders:
        path, start, stop = folders.pop()
        extents: list[tuple[int, int]] = []
        for at in _records(data, start, stop, visited):
            attributes, place, size, flags, interleave, name_size = fields("<xBI4xI11xBB5xB", data, at)
            raw_name = data[at + 33 : at + 33 + name_size]
            name = path[-4096:] + raw_name.decode(encoding, "replace").partition(";")[0].removesuffix(".")
            first = (place + attributes) * block
            if interleave:
                raise Unread("unsupported", f"{name} is interleaved")
            if not flags & _FOLDER:
                extents += [(first, first + size)] if size else []
                if not flags & _CONTINUES:
                    yield File(name, tuple(extents))
                    extents = []
            elif raw_name not in (b"\0", b"\1"):  # itself and its parent
                folders.append((f"{name}/", first, first + size))


def _records(data: Data, at: int, stop: int, visited: set[int]) -> Iterator[int]:
    while at < stop and at not in visited:
        visited.add(at)
        (length,) = fields("B", data, at)
        if length:
            yield at
        at += length or SECTOR - at % SECTOR  # no record crosses a sector's edge
