"""Mnemonics from text: a bare list of them, or a listing by objdump or IDA."""

import codecs
import re
from functools import cache

from malsieve.core.errors import Abstain
from malsieve.core.mnemonics import spell
from malsieve.features.opcodes.disassembly import X86_NAMES
from malsieve.formats.sample import Sample

MOST_BYTES = 16 << 20
PREFIXES = ("rep", "repne", "lock")

_WORD = re.compile(r"[\w.]+")
_STATEMENT = re.compile(
    r"""\s*+(?:[\w.$@?]*+:[0-9a-f]*+\s*+)?+                         # an address or a label
        (?:(?:[0-9a-f]{8}|[0-9a-f]{2})(?:[+\s]++|$))*+              # the instruction's bytes
        (?:(?:bnd|notrack|data16|addr32|rex[.\w]*|[c-gs]s)\s++)*+   # prefixes that name nothing
        (?P<name>[a-z][\w.]*+)(?P<operands>.*)""",
    re.VERBOSE,
)
_DIRECTIVE = re.compile(r"\s+(?:d[bwdq]|=|proc|endp)\s")
_TWO_BYTE_NOP = re.compile(r"\s+%?ax,\s*%?ax\b")


def read_listing(sample: Sample) -> list[str]:
    data = sample.data[:MOST_BYTES]
    text = data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig", "replace")
    if "\0" not in text:
        lines = text.lower().splitlines()
        if names := _bare_list(lines) or _listing(lines):
            return names
    raise Abstain("it is neither a PE or ELF program nor a list of mnemonics")


def _bare_list(lines: list[str]) -> list[str]:
    if _known_share(_WORD.findall(" ".join(lines[:2000]))[:2000]) < 0.9:
        return []
    names = []
    for line in lines:
        words = [spell(word) for word in _WORD.findall(line)]
        names += words[:1] if len(words) == 2 and words[0] in PREFIXES else words
    return names


def _listing(lines: list[str]) -> list[str]:
    names = [
        "nop" if found["name"] == "xchg" and _TWO_BYTE_NOP.match(found["operands"]) else found["name"]
        for found in map(_STATEMENT.match, lines)
        if found and found["name"] != "align" and not _DIRECTIVE.match(found["operands"])
    ]
    if _known_share(names[:20_000]) < 0.5:
        return []
    return [name for name in map(spell, names) if name in _known()]


def _known_share(words: list[str]) -> float:
    return sum(spell(word) in _known() for word in words) / max(len(words), 1)


@cache
def _known() -> frozenset[str]:
    from capstone import arm64_const

    arm64 = [name.removeprefix("ARM64_INS_") for name in vars(arm64_const) if name.startswith("ARM64_INS_")]
    branches = [f"b.{name[9:]}" for name in vars(arm64_const) if name.startswith("ARM64_CC_")]
    return frozenset(map(spell, [*X86_NAMES.values(), *arm64, *branches, *PREFIXES])) - {"invalid", "udf"}
