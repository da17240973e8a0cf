"""The positions that hold one fact of a PE file, in words."""

from collections.abc import Sequence

import pefile

from malsieve.features.ember.header_fields import COFF_FIELDS, DLL_FLAGS, FILE_FLAGS, OPTIONAL_FIELDS
from malsieve.features.ember.pefile_warnings import kind_of
from malsieve.features.ember.phrases import (
    NO_EXPORTS,
    NO_IMPORTS,
    NO_RICH_HEADER,
    NO_SIGNATURE,
    counted,
    duration,
    listed,
    moment,
    percent,
    section_name,
    shortened,
    without_imports,
)
from malsieve.features.ember.record import Record
from malsieve.formats.pe import Pe, Section
from malsieve.formats.pe.authenticode import Signatures

_HEADER_WORDS = {field.name: field.words for field in COFF_FIELDS + OPTIONAL_FIELDS}
_FEW_IMPORTS = 16
_HEXADECIMAL = ("PointerToSymbolTable", "BaseOfCode", "ImageBase", "SectionAlignment", "CheckSum")
_FLAG_WORDS = {
    "RELOCS_STRIPPED": "stripped of relocations",
    "EXECUTABLE_IMAGE": "ready to run",
    "LINE_NUMS_STRIPPED": "stripped of line numbers",
    "LOCAL_SYMS_STRIPPED": "stripped of local symbols",
    "AGGRESIVE_WS_TRIM": "wanting its working set trimmed",
    "LARGE_ADDRESS_AWARE": "able to use addresses above 2 GB",
    "16BIT_MACHINE": "16-bit",
    "BYTES_REVERSED_LO": "little-endian",
    "32BIT_MACHINE": "32-bit",
    "DEBUG_STRIPPED": "stripped of debug information",
    "REMOVABLE_RUN_FROM_SWAP": "run from swap when on removable media",
    "NET_RUN_FROM_SWAP": "run from swap when on the network",
    "SYSTEM": "a system file",
    "DLL": "a library",
    "UP_SYSTEM_ONLY": "for single processors only",
    "BYTES_REVERSED_HI": "big-endian",
    "HIGH_ENTROPY_VA": "fit for 64-bit address randomisation",
    "DYNAMIC_BASE": "fit for address randomisation",
    "FORCE_INTEGRITY": "needing a valid signature to load",
    "NX_COMPAT": "fit for data execution prevention",
    "NO_ISOLATION": "ignoring manifests",
    "NO_SEH": "free of structured exception handlers",
    "NO_BIND": "closed to import binding",
    "APPCONTAINER": "confined to an AppContainer",
    "WDM_DRIVER": "a WDM driver",
    "GUARD_CF": "built with Control Flow Guard",
    "TERMINAL_SERVER_AWARE": "aware of terminal servers",
}
_DIRECTORY_WORDS = {
    "SECURITY": "certificate",
    "BASERELOC": "relocation",
    "COPYRIGHT": "architecture",
    "GLOBALPTR": "global pointer",
    "TLS": "thread-local storage",
    "LOAD_CONFIG": "load configuration",
    "IAT": "import address",
    "COM_DESCRIPTOR": ".NET",
}
_WITHOUT_DIRECTORY = {
    "SECURITY": NO_SIGNATURE,
    "EXPORT": NO_EXPORTS,
    "IMPORT": NO_IMPORTS,
    "BASERELOC": "has no base relocations",
}


class PeWords:
    """One method for each block of `layout`, which takes the name of the position within it."""

    def __init__(self, pe: Pe, record: Record, signatures: Signatures) -> None:
        self.pe, self.record, self.signatures = pe, record, signatures.signatures

    def header(self, name: str) -> str:
        value = self.pe.header[name]
        if name == "TimeDateStamp":
            shown = moment(value) if value else "zero"
        elif name == "Machine":
            shown = pefile.MACHINE_TYPE.get(value, hex(value)).removeprefix("IMAGE_FILE_MACHINE_")
        elif name == "Subsystem":
            shown = pefile.SUBSYSTEM_TYPE.get(value, str(value)).removeprefix("IMAGE_SUBSYSTEM_")
        elif name == "AddressOfEntryPoint":
            shown = f"{value:#x}, in {section_name(self.pe.section_at(value))}"
        elif name.startswith("SizeOf") and value:
            shown = counted(value, "byte")
        else:
            shown = f"{value:#x}" if name in _HEXADECIMAL and value else f"{value:,}"
        return f"the {_HEADER_WORDS[name]} ({name}) is {shown}"

    def file_flags(self, flag: str) -> str:
        return _marked(flag, self.pe.header["Characteristics"] & FILE_FLAGS[flag])

    def dll_flags(self, flag: str) -> str:
        return _marked(flag, self.pe.header["DllCharacteristics"] & DLL_FLAGS[flag])

    def dos(self, name: str) -> str:
        if name == "e_lfanew":
            return f"the PE header starts at offset {self.pe.header[name]:#x} (e_lfanew)"
        return f"the DOS header's {name} is {self.pe.header[name]:#x}"

    def sections(self, what: str) -> str:
        sections = self.pe.sections
        if what == "count" or not sections:
            names = listed(section.label for section in sections)
            return f"has {counted(len(sections), 'section')}" + (f": {names}" if names else "")
        if what == "unnamed":
            return f"has {counted(sum(not section.name for section in sections), 'unnamed section')}"
        if what == "empty":
            return _which([section for section in sections if not section.raw_size], "empty in the file")
        if what in ("writable", "readable_executable"):
            chosen = [
                s for s in sections if (s.writable if what == "writable" else s.readable and s.executable)
            ]
            return _writable_code(chosen) or _which(chosen, what.replace("_", " and "))
        return self._extreme(*what.split("_", 1))

    def _extreme(self, end: str, measure: str) -> str:
        parts = [
            (getattr(raw, measure), section_name(section))
            for section, raw in zip(self.pe.sections, self.record.section.sections, strict=True)
        ]
        if self.pe.overlay and measure != "vsize_ratio":
            parts.append((getattr(self.record.section.overlay, measure), "the overlay"))
        value, name = max(parts) if end == "max" else min(parts)
        rank = "highest" if end == "max" else "lowest"
        if measure == "entropy":
            return f"{name} has the {rank} entropy, {value:.2f} of 8"
        if measure == "size_ratio":
            return f"{name} takes the {rank} share of the file, {percent(value)}"
        return f"{name} has the {rank} ratio of size in the file to size in memory, {value:,.2f}"

    def overlay(self, what: str) -> str:
        span, overlay = self.pe.overlay, self.record.section.overlay
        if span is None:
            return "has nothing appended after its last section"
        kind = "the signature" if span == self.pe.certificate_table else "an overlay"
        measure = (
            f"entropy {overlay.entropy:.2f} of 8"
            if what == "entropy"
            else f"{percent(overlay.size_ratio)} of the file"
        )
        return (
            f"{kind} of {counted(span.size, 'byte')} follows the last section at {span.start:#x} ({measure})"
        )

    def import_counts(self, what: str) -> str:
        imports = self.record.imports
        if not imports:
            return without_imports(self.pe)
        if what == "functions":
            real, seen = sum(len(each.functions) for each in self.pe.imports), sum(map(len, imports.values()))
            words = f"imports {counted(real, 'function')}"
            if seen < real:
                return f"{words} (the model sees {seen:,}, as a library is listed twice)"
            names = [shortened(name) for functions in imports.values() for name in functions]
            return f"{words}: {listed(names)}" if 0 < real <= _FEW_IMPORTS else words
        libraries = dict.fromkeys(map(str.lower, imports))
        return f"imports from {counted(len(libraries), 'library', 'libraries')}: {listed(libraries)}"

    def has_exports(self, _: str) -> str:
        count = len(self.pe.exports)
        at_least = "at least " if count >= pefile.MAX_SYMBOL_EXPORT_COUNT else ""
        return f"exports {at_least}{counted(count, 'symbol')}" if count else NO_EXPORTS

    def directories(self, position: str) -> str:
        name, what = position.split(".")
        address, size = self.pe.directories.get(name, (0, 0))
        title = _DIRECTORY_WORDS.get(name, name.lower().replace("_", " ")) + " directory"
        if not address and not size:
            return _WITHOUT_DIRECTORY.get(name, f"has no {title}")
        return (
            f"the {title} takes {counted(size, 'byte')}"
            if what == "size"
            else f"the {title} is at {address:#x}"
        )

    def relocations(self, kind: str) -> str:
        present = self.pe.has_relocations if kind == "base" else self.pe.has_dynamic_relocations
        return f"has {'' if present else 'no '}{kind} relocations"

    def rich_count(self, _: str) -> str:
        if not self.pe.rich:
            return NO_RICH_HEADER
        return f"the Rich header lists {counted(len(self.pe.rich), 'build tool')}"

    def authenticode(self, what: str) -> str:
        facts = self.record.authenticode
        if facts.parse_error and (what == "parse_error" or not self.signatures):
            return "has a signature that cannot be parsed"
        if not self.signatures:
            return NO_SIGNATURE
        if what in ("latest_signing_time", "signing_time_diff") and not facts.latest_signing_time:
            what = "no_countersigner"
        if what == "num_certs":
            signers = listed(signature.signer or "an unnamed signer" for signature in self.signatures)
            return f"has {counted(facts.num_certs, 'signature')}, not verified, naming {signers}"
        order = "before" if facts.signing_time_diff < 0 else "after"
        one_or_no = "a" if facts.self_signed else "no"
        predicates = {
            "self_signed": f"holds {one_or_no} self-signed certificate, its last one aside",
            "empty_program_name": f"gives {'no' if facts.empty_program_name else 'a'} program name",
            "no_countersigner": f"has {'no' if facts.no_countersigner else 'a'} timestamp",
            "parse_error": "is well formed",
            "chain_max_depth": f"holds {counted(facts.chain_max_depth, 'certificate')}",
            "latest_signing_time": f"is dated {moment(facts.latest_signing_time)}",
            "signing_time_diff": f"is dated {duration(abs(facts.signing_time_diff))} {order} the link time",
        }
        return f"the signature {predicates[what]}"

    def warnings(self, kind: str) -> str:
        if kind.startswith("Suspicious flags") and (words := _writable_code(self.pe.sections)):
            return words
        warning = next((warning for warning in self.pe.warnings if kind_of(warning) == kind), None)
        return f'pefile warns: "{warning}"' if warning else f'pefile gives no warning like "{kind}"'

    def warning_count(self, _: str) -> str:
        kinds = self.record.pefilewarnings
        quoted = listed(f'"{kind}"' for kind in kinds)
        return (
            f"pefile gives {counted(len(kinds), 'kind')} of warning: {quoted}"
            if kinds
            else "pefile gives no warnings"
        )


def _marked(flag: str, is_set: int) -> str:
    return f"is {'' if is_set else 'not '}marked as {_FLAG_WORDS[flag]} ({flag})"


def _writable_code(sections: Sequence[Section]) -> str | None:
    both = [section for section in sections if section.writable and section.executable]
    return _which(both, "writable and executable") if both else None


def _which(sections: list[Section], quality: str) -> str:
    if len(sections) > 1:
        return f"sections {listed(section.label for section in sections)} are {quality}"
    return f"{section_name(sections[0] if sections else None)} is {quality}"
