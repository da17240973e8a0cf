"""Flags for an ELF file's header, segments and sections."""

from collections.abc import Callable
from typing import NamedTuple

from malsieve.features.flags.entropy import random_bytes
from malsieve.features.flags.flag import FlagGroup, Hit, first
from malsieve.formats.elf import PT_DYNAMIC, PT_GNU_STACK, PT_LOAD, Elf, Segment, read_elf
from malsieve.formats.sample import Sample
from malsieve.formats.span import Span

_LOADER_FOLDERS = ("/lib", "/usr/lib", "/system/bin/", "/nix/store/", "/gnu/store/")
_LISTING_CALLS = {"readdir", "readdir64"}


class Program(NamedTuple):
    sample: Sample
    elf: Elf

    def segment(self, wanted: Callable[[Segment], object]) -> Hit | None:
        return first(
            Hit(f"segment at {s.address:#x}", s.header_offset) for s in self.elf.segments if wanted(s)
        )


def _read_program(sample: Sample) -> Program | None:
    elf = sample.view(read_elf)
    return Program(sample, elf) if elf else None


FLAGS = FlagGroup("program headers", _read_program)


@FLAGS.flag(
    "spoilt-header",
    "Misstates its word size or byte order, which stops tools but not Linux",
    "T1622",
    where="ELF header",
)
def _spoilt_header(program: Program) -> Hit | None:
    stated, elf = program.sample.data[4:6], program.elf
    return (
        None
        if list(stated) == [elf.bits // 32, 1 if elf.byte_order == "<" else 2]
        else Hit(stated.hex(" "), 4)
    )


@FLAGS.flag("no-sections", "Has no table of sections", "T1027.008", where="ELF header")
def _no_sections(program: Program) -> Hit | None:
    return None if program.elf.sections else Hit("", 0)


@FLAGS.flag("static", "Needs no library, so it runs on any system")
def _static(program: Program) -> Hit | None:
    elf = program.elf
    is_static = elf.segments and all(segment.type != PT_DYNAMIC for segment in elf.segments)
    return Hit("", elf.segment_table) if is_static else None


@FLAGS.flag("rare-loader", "Names a loader outside the system's folders", "T1574.006")
def _rare_loader(program: Program) -> Hit | None:
    loader = program.elf.interpreter
    return (
        Hit(loader, program.elf.segment_table) if loader and not loader.startswith(_LOADER_FOLDERS) else None
    )


@FLAGS.flag("writable-code", "A segment is both writable and executable", "T1027.002")
def _writable_code(program: Program) -> Hit | None:
    return program.segment(lambda s: s.type == PT_LOAD and s.writable and s.executable)


@FLAGS.flag("executable-stack", "Lets its stack be run as code")
def _executable_stack(program: Program) -> Hit | None:
    return program.segment(lambda s: s.type == PT_GNU_STACK and s.executable)


@FLAGS.flag("cut-short", "A segment runs past the end of the file")
def _cut_short(program: Program) -> Hit | None:
    return program.segment(
        lambda s: s.type == PT_LOAD and s.size and s.offset + s.size > len(program.sample.data)
    )


@FLAGS.flag(
    "packed-code", "An executable segment looks compressed or encrypted", "T1027.002", where="segments"
)
def _packed_code(program: Program) -> Hit | None:
    size = len(program.sample.data)
    code = (s for s in program.elf.segments if s.type == PT_LOAD and s.executable)
    spans = (Span.within(size, s.offset, s.size) for s in code)
    return first(random_bytes(program.sample, span, "segment") for span in spans)


@FLAGS.flag("entry-outside-code", "Starts to run outside its code sections", "T1554", where="section headers")
def _entry_outside_code(program: Program) -> Hit | None:
    elf = program.elf
    in_code = any(s.executable and 0 <= elf.entry - s.address < s.size for s in elf.sections)
    return (
        Hit(f"at {elf.entry:#x}", elf.offset_of(elf.entry))
        if elf.entry and elf.sections and not in_code
        else None
    )


@FLAGS.flag(
    "hooks-listing",
    "Replaces the call that lists a folder, and so can hide files",
    "T1014",
    where="symbol tables",
)
def _hooks_listing(program: Program) -> Hit | None:
    symbols = program.elf.symbols
    if not any(symbol.imported and symbol.name == "dlsym" for symbol in symbols):
        return None
    return first(Hit(s.name, s.offset) for s in symbols if not s.imported and s.name in _LISTING_CALLS)
