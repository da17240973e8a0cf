"""Every flag, by the type of file that can raise it."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from malsieve.features.flags import elf, entry_code, imports, macros, pdf, pe_header, pe_layout, strings
from malsieve.features.flags.flag import Flag, Hit
from malsieve.formats.sample import Sample

FLAGS: Mapping[str, tuple[Flag, ...]] = {
    "pe": (
        *pe_header.FLAGS,
        *pe_layout.FLAGS,
        *entry_code.ANY_SYSTEM,
        *entry_code.WINDOWS,
        *imports.WINDOWS,
        *strings.flags_for("pe"),
    ),
    "elf": (*elf.FLAGS, *entry_code.ANY_SYSTEM, *imports.UNIX, *strings.flags_for("elf")),
    "pdf": (*pdf.LAUNCHES, *pdf.SCRIPTS, *pdf.KEYS, *strings.flags_for("pdf")),
    "ole": tuple(macros.FLAGS),
}

CLEAN_COUNTS = Path(__file__).with_name("clean_counts.json")
"""By type, how many clean files were read and how many raised each flag. `recipes/flags.py` writes it."""


def raised(sample: Sample) -> Mapping[Flag, Hit]:
    """Call it as `sample.view(raised)`."""
    return {flag: hit for flag in FLAGS[sample.type] if (hit := flag.test(sample))}


@cache
def clean_count(kind: str, flag: Flag) -> tuple[int, int]:
    """How many clean files of a type raised the flag, and of how many."""
    counts = json.loads(CLEAN_COUNTS.read_bytes())[kind]
    return counts["raised"][flag.name], counts["files"]
