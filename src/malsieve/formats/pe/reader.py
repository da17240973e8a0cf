"""Reads each part of a PE file quickly where it is ordinary, and through pefile where it is not.

A quick reader either gives exactly what pefile would, warnings included, or raises Odd with the view
untouched. Nothing here decides what a malformed file means.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise, takewhile

import pefile

from malsieve.formats.byte_counts import count_bytes
from malsieve.formats.pe import headers, resources, symbols, tables, unwinding
from malsieve.formats.pe.image import Image, Odd
from malsieve.formats.pe.reference import Reference, TooMuchWork
from malsieve.formats.pe.view import PE32, PE32_PLUS, Pe
from malsieve.formats.sample import Data, Sample
from malsieve.formats.span import Span

_MAX_TLS_CALLBACKS = 256
_QUICK_READERS: dict[tuple[str, ...], Callable[[Image, Pe], None]] = {
    ("IMPORT", "DELAY_IMPORT"): symbols.read_imports,
    ("EXPORT",): symbols.read_exports,
    ("RESOURCE",): resources.read_resources,
    ("DEBUG",): tables.read_debug,
    ("BASERELOC",): tables.read_relocations,
    ("TLS",): tables.check_tls,
    ("LOAD_CONFIG",): tables.check_load_config,
    ("EXCEPTION",): unwinding.check_exceptions,
    ("RICH",): headers.read_rich,
}
_DIRECTORIES = (  # in pefile's order
    *("IMPORT", "EXPORT", "RESOURCE", "DEBUG", "BASERELOC", "TLS", "LOAD_CONFIG", "DELAY_IMPORT"),
    *("BOUND_IMPORT", "EXCEPTION"),
)


def read(sample: Sample) -> Pe | None:
    data, reference = sample.data, None
    try:
        pe = headers.read_headers(data)
    except Odd:
        try:
            reference = Reference(data)
        except (pefile.PEFormatError, AttributeError, TooMuchWork):
            return None
        pe = reference.headers()

    listed = takewhile(pe.directories.__contains__, _DIRECTORIES)  # pefile stops at one that the table lacks
    unread = [*filter(pe.directory, listed), "RICH"]
    if reference is None or _has_plain_layout(pe):
        unread = _read_quickly(Image(data, pe), pe, unread)
    for part in unread:
        reference = reference or Reference(data)
        reference.read(part, pe)

    overlay = reference.overlay_start() if reference else _overlay_start(pe)
    pe.overlay = Span(overlay, len(data)) if overlay < len(data) else None
    pe.tls_callbacks = _tls_callbacks(data, pe)
    pe.warnings += _frequent_byte_warnings(sample)
    return pe


def _has_plain_layout(pe: Pe) -> bool:
    """Where sections overlap, pefile's answer for an address depends on what it read before."""
    return (
        pe.header["Magic"] in (PE32, PE32_PLUS)
        and 0 < len(pe.sections) <= headers.MAX_SECTIONS
        and all(0 < section.virtual_address == section.addresses.start for section in pe.sections)
        and all(first.addresses.stop <= second.addresses.start for first, second in pairwise(pe.sections))
    )


def _read_quickly(image: Image, pe: Pe, wanted: list[str]) -> list[str]:
    """Returns the parts that are left for pefile."""
    left = set(wanted)
    for parts, read_parts in _QUICK_READERS.items():
        if not left.isdisjoint(parts):
            with suppress(Odd):
                read_parts(image, pe)
                left.difference_update(parts)
    return [part for part in wanted if part in left]


def _overlay_start(pe: Pe) -> int:
    ends = [pe.optional_header_offset + pe.header["SizeOfOptionalHeader"]]
    ends += [section.raw_offset + section.raw_size for section in pe.sections]
    for name, (rva, size) in pe.directories.items():
        if name != "SECURITY" and (rva or size):
            section = pe.section_at(rva)
            if section or rva < pe.file_size:
                ends.append(rva + size + (section.load_offset - section.addresses.start if section else 0))
    return max(end for end in ends if end <= pe.file_size)


def _tls_callbacks(data: Data, pe: Pe) -> list[int]:
    directory = pe.directory("TLS")
    if directory is None:
        return []
    pointer = struct.Struct("<Q" if pe.is_64bit else "<I")

    def pointers(rva: int, count: int) -> list[int]:
        span = pe.span_of(rva, count * pointer.size)
        return [
            value for (value,) in pointer.iter_unpack(data[span.start : span.end - span.size % pointer.size])
        ]

    fields = pointers(directory.address, 4)
    callbacks = pointers(fields[3] - pe.image_base, _MAX_TLS_CALLBACKS) if fields[3:] and fields[3] else []
    return [address - pe.image_base for address in takewhile(bool, callbacks)]


def _frequent_byte_warnings(sample: Sample) -> list[str]:
    counts, size = sample.view(count_bytes).total, len(sample.data)
    return [
        f"Byte 0x{byte:02x} makes up {100.0 * counts[byte] / size:.4f}% of the file's contents. "
        "This may indicate truncation / malformation."
        for byte in (counts / size > 0.15).nonzero()[0].tolist()
        if byte or counts[0] / size > 0.5
    ]
