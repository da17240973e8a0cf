"""Flags for a PE file's sections, and for what it carries in and after them."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from malsieve.features.flags.entropy import random_bytes
from malsieve.features.flags.flag import FlagGroup, Hit, first
from malsieve.formats.pe import Pe, Section, Span, read_pe
from malsieve.formats.pe.authenticode import read_signatures
from malsieve.formats.sample import Sample

_PAGE = 4096
_MOST_RESOURCES = 1000

_PACKER_SECTIONS = (
    *("upx", ".upx", ".aspack", ".mpress", ".themida", ".winlice", ".vmp", ".enigma", ".petite", ".nsp"),
    *("pec2", "pebundle", ".yp", ".rlpack", ".packed", ".boom", "mew", "fsg!"),
)
_USUAL_SECTIONS = {
    *("text", "code", "itext", "textbss", "orpc", "init", "page", "data", "rdata", "rodata", "sdata", "bss"),
    *("idata", "didat", "didata", "edata", "pdata", "xdata", "rsrc", "reloc", "tls", "crt", "eh_fram"),
    *("sxdata", "gfids", "giats", "gehcont", "gxfg", "retplne", "voltbl", "00cfg", "fptable", "symtab"),
    *("buildid", "ndata"),
}
_REPRODUCIBLE = 16  # a type of debug entry: the link time is then a hash
_YEAR_1993, _YEAR_2038 = 725_846_400, 1 << 31


class Image(NamedTuple):
    sample: Sample
    pe: Pe

    def section(self, wanted: Callable[[Section], object]) -> Hit | None:
        return first(Hit(f"section {s.label}", s.span.start) for s in self.pe.sections if wanted(s))

    def holds_program(self, start: int) -> bool:
        data = self.sample.data
        header = start + int.from_bytes(data[start + 60 : start + 64], "little")
        return data[start : start + 2] == b"MZ" and data[header : header + 4] == b"PE\0\0"

    @property
    def appended(self) -> Span | None:
        """The overlay, up to the signature."""
        overlay, signature = self.pe.overlay, self.pe.certificate_table
        if overlay and signature and signature.end + 8 > overlay.end:
            return Span(overlay.start, max(overlay.start, signature.start))
        return overlay


def _read_image(sample: Sample) -> Image | None:
    pe = sample.view(read_pe)
    return Image(sample, pe) if pe else None


FLAGS = FlagGroup("section table", _read_image)


@FLAGS.flag("managed", "A .NET assembly", where="data directories")
def _managed(image: Image) -> Hit | None:
    runtime = image.pe.directory("COM_DESCRIPTOR")
    return runtime and Hit("", image.pe.offset_of(runtime.address))


@FLAGS.flag("unsigned", "Has no signature of its own", where="certificate table")
def _unsigned(image: Image) -> Hit | None:
    return None if image.pe.certificate_table else Hit("")


@FLAGS.flag(
    "damaged-signature", "Has a signature that cannot be read", "T1036.001", where="certificate table"
)
def _damaged_signature(image: Image) -> Hit | None:
    table = image.pe.certificate_table
    return (
        Hit(f"{table.size:,} bytes", table.start)
        if table and image.sample.view(read_signatures).damaged
        else None
    )


@FLAGS.flag("wrong-checksum", "Was changed after its checksum was made", where="CheckSum")
def _wrong_checksum(image: Image) -> Hit | None:
    data, stated = image.sample.data, image.pe.header["CheckSum"]
    if not stated:
        return None
    total = int(np.frombuffer(data, "<u2", len(data) // 2).sum(dtype=np.uint64)) + len(data) % 2 * data[-1]
    actual = (total - stated - 1) % 0xFFFF + 1 + len(data)  # a ones' complement sum, without the field itself
    return None if actual == stated else Hit(f"{stated:#x}, not {actual:#x}", image.pe.header["e_lfanew"])


@FLAGS.flag(
    "impossible-time", "States a link time before 1993 or after 2037", "T1070.006", where="TimeDateStamp"
)
def _impossible_time(image: Image) -> Hit | None:
    stamp = image.pe.header["TimeDateStamp"]
    if not stamp or _YEAR_1993 <= stamp < _YEAR_2038 or _REPRODUCIBLE in image.pe.debug_types:
        return None
    return Hit(f"TimeDateStamp = {stamp:#x}", image.pe.header["e_lfanew"])


@FLAGS.flag("odd-stack", "Commits more stack than it reserves", where="SizeOfStackCommit, SizeOfStackReserve")
def _odd_stack(image: Image) -> Hit | None:
    commit, reserve = image.pe.header["SizeOfStackCommit"], image.pe.header["SizeOfStackReserve"]
    return Hit(f"{commit:#x} of {reserve:#x}", image.pe.header["e_lfanew"]) if commit > reserve else None


@FLAGS.flag("writable-code", "A section is both writable and executable", "T1027.002")
def _writable_code(image: Image) -> Hit | None:
    return image.section(lambda s: s.writable and s.executable)


@FLAGS.flag("blank-code", "An executable section is empty in the file and large in memory", "T1027.002")
def _blank_code(image: Image) -> Hit | None:
    return image.section(lambda s: s.executable and not s.raw_size and s.virtual_size >= _PAGE)


@FLAGS.flag(
    "packed-code", "An executable section looks compressed or encrypted", "T1027.002", where="sections"
)
def _packed_code(image: Image) -> Hit | None:
    sections = (s for s in image.pe.sections if s.executable)
    return first(random_bytes(image.sample, s.span, f"section {s.label}") for s in sections)


@FLAGS.flag("packer-section", "A section bears a packer's name", "T1027.002")
def _packer_section(image: Image) -> Hit | None:
    return image.section(lambda s: s.name.lower().startswith(_PACKER_SECTIONS))


@FLAGS.flag("rare-section-name", "A section has a name that the common tool chains do not give")
def _rare_section_name(image: Image) -> Hit | None:
    # A name such as /4 points into GNU's table of long names.
    return image.section(lambda s: s.name.lower().lstrip("._") not in _USUAL_SECTIONS and s.name[:1] != "/")


@FLAGS.flag("entry-in-last-section", "Starts to run in the last of several sections", "T1554")
def _entry_in_last_section(image: Image) -> Hit | None:
    pe = image.pe
    return image.section(
        lambda s: s is pe.sections[-1] and len(pe.sections) > 1 and s.contains(pe.entry_point)
    )


@FLAGS.flag("entry-in-data", "Starts to run in a section that is not marked as code", "T1027.002")
def _entry_in_data(image: Image) -> Hit | None:
    return image.section(lambda s: s.contains(image.pe.entry_point) and not s.executable)


@FLAGS.flag("overlapping-sections", "Two sections claim the same memory")
def _overlapping_sections(image: Image) -> Hit | None:
    return first(
        Hit(f"sections {one.label} and {other.label}", other.span.start)
        for one, other in pairwise(image.pe.sections)
        if one.virtual_address + one.virtual_size > other.virtual_address
    )


@FLAGS.flag("cut-short", "A section runs past the end of the file")
def _cut_short(image: Image) -> Hit | None:
    return image.section(lambda s: s.raw_size and s.raw_offset + s.raw_size > len(image.sample.data))


@FLAGS.flag("tls-callbacks", "Runs code before its entry point", "T1622", where="TLS directory")
def _tls_callbacks(image: Image) -> Hit | None:
    return first(
        Hit(f"at RVA {address:#x}", image.pe.offset_of(address)) for address in image.pe.tls_callbacks
    )


@FLAGS.flag("random-overlay", "Compressed or encrypted data follows the image", "T1027.009", where="overlay")
def _random_overlay(image: Image) -> Hit | None:
    return random_bytes(image.sample, image.appended, "overlay") if image.appended else None


@FLAGS.flag(
    "random-resource", "A resource of raw data looks compressed or encrypted", "T1027.009", where="resources"
)
def _random_resource(image: Image) -> Hit | None:
    raw = (r for r in image.pe.resources[:_MOST_RESOURCES] if r.type in (10, "RT_RCDATA"))
    return first(random_bytes(image.sample, r.span, f"resource {r.name}") for r in raw)


@FLAGS.flag("carries-program", "Holds another PE file", "T1027.009", where="resources, overlay")
def _carries_program(image: Image) -> Hit | None:
    places = [(f"resource {resource.name}", resource.span) for resource in image.pe.resources]
    places += [("overlay", image.appended)] if image.appended else []
    return first(
        Hit(what, span.start) for what, span in places if span.size and image.holds_program(span.start)
    )
