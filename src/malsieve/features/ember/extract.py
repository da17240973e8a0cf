"""A file to its Record."""

from functools import lru_cache

import pefile

from malsieve.features.ember import header_fields, patterns, record
from malsieve.features.ember.byte_entropy import byte_entropy_histogram
from malsieve.features.ember.pefile_warnings import kinds_among
from malsieve.features.ember.strings import find_strings
from malsieve.formats.byte_counts import ByteCounts, count_bytes, entropy
from malsieve.formats.pe import Library, Pe, read_pe
from malsieve.formats.pe.authenticode import Signatures, read_signatures
from malsieve.formats.sample import Sample


def read_record(sample: Sample) -> record.Record:
    counts, pe = sample.view(count_bytes), sample.view(read_pe)
    if pe and "AttributeError" in pe.failures.values():  # thrember then treats the file as no PE at all
        pe = None
    first, second, third, fourth = sample.data[:4].ljust(4, b"\0")
    found = record.Record(
        record.General(
            len(sample.data), counts.entropy(), int(pe is not None), (first, second, third, fourth)
        ),
        counts.total.tolist(),
        byte_entropy_histogram(counts).tolist(),
        _strings(sample),
    )
    if pe:
        found.header = _header(pe)
        found.section = _sections(pe, counts)
        found.imports = {library.name: _functions(library) for library in pe.imports}  # a repeat overwrites
        found.exports = [name if isinstance(name, str) else f"ordinal{name}" for name in pe.exports]
        found.datadirectories = _directories(pe)
        found.richheader = [number for entry in pe.rich for number in entry]
        found.authenticode = _authenticode(pe, sample.view(read_signatures))
        found.pefilewarnings = kinds_among(pe.warnings)
    return found


def _strings(sample: Sample) -> record.Strings:
    found = sample.view(find_strings)
    characters = found.characters.tolist()
    total = sum(characters)
    matches = {
        name: count for name, count in zip(patterns.NAMES, found.matches.tolist(), strict=True) if count
    }
    mean_length = total / (found.count or 1)
    return record.Strings(found.count, mean_length, characters, total, entropy(found.characters), matches)


def _header(pe: Pe) -> record.Header:
    *coff, machine = (pe.header[field.name] for field in header_fields.COFF_FIELDS)
    subsystem, *optional = (pe.header[field.name] for field in header_fields.OPTIONAL_FIELDS)
    return record.Header(
        record.Coff(
            *coff,
            pefile.MACHINE_TYPE.get(machine, "IMAGE_FILE_MACHINE_UNKNOWN"),
            _names(header_fields.FILE_FLAGS, pe.header["Characteristics"]),
        ),
        record.Optional(
            pefile.SUBSYSTEM_TYPE.get(subsystem, "IMAGE_SUBSYSTEM_UNKNOWN"),
            *optional,
            _names(header_fields.DLL_FLAGS, pe.header["DllCharacteristics"]),
        ),
        record.Dos(*(pe.header[name] for name in header_fields.DOS_FIELDS)),
    )


def _names(masks: dict[str, int], flags: int) -> tuple[str, ...]:
    """Any bit of a mask is enough, so one alignment sets several ALIGN names."""
    return tuple(name for name, mask in masks.items() if flags & mask)


@lru_cache(maxsize=256)
def _section_flags(flags: int) -> tuple[str, ...]:
    return _names(header_fields.SECTION_FLAGS, flags)


def _sections(pe: Pe, counts: ByteCounts) -> record.Sections:
    sections = [
        record.Section(
            section.name.lower(),
            section.raw_size,
            counts.entropy(section.span),
            section.virtual_size,
            section.raw_size / pe.file_size,
            section.raw_size / max(section.virtual_size, 1),
            _section_flags(section.flags),
        )
        for section in pe.sections
    ]
    overlay = record.Overlay()
    if pe.overlay:
        overlay = record.Overlay(pe.overlay.size, pe.overlay.size / pe.file_size, counts.entropy(pe.overlay))
    return record.Sections(_entry_section(pe).lower(), sections, overlay)


def _entry_section(pe: Pe) -> str:
    """Where that is missing or has no name, the first executable section that has one."""
    entered = [section.name for section in pe.sections if section.contains(pe.entry_point)]
    executable = [section.name for section in pe.sections if section.executable]
    return next(filter(None, entered[-1:] + executable), "")


def _functions(library: Library) -> list[str]:
    return [name if isinstance(name, str) else f"{library.name}:ordinal{name}" for name in library.functions]


def _directories(pe: Pe) -> list[record.Directory]:
    return [
        record.Directory(
            has_relocs=int(pe.has_relocations), has_dynamic_relocs=int(pe.has_dynamic_relocations)
        ),
        *(record.Directory(name, size, address) for name, (address, size) in pe.directories.items()),
    ]


def _authenticode(pe: Pe, found: Signatures) -> record.Authenticode:
    signatures = found.signatures
    times = [signature.signing_time for signature in signatures if signature.signing_time is not None]
    return record.Authenticode(
        num_certs=len(signatures),
        self_signed=int(any(signature.self_signed for signature in signatures)),
        empty_program_name=int(any(signature.program_name is None for signature in signatures)),
        no_countersigner=int(len(times) < len(signatures)),
        parse_error=int(found.damaged),
        chain_max_depth=max((signature.certificates for signature in signatures), default=0),
        latest_signing_time=max([0, *times]),
        signing_time_diff=times[-1] - pe.header["TimeDateStamp"] if times else 0,
    )
