"""Mnemonics from text: a bare list of them, or a listing by objdump or IDA."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice

from malsieve.core.errors import Abstain
from malsieve.core.mnemonics import spell
from malsieve.features.opcodes.disassembly import X86_NAMES
from malsieve.formats.sample import Sample

MOST_BYTES = 16 << 20
WORDS_SAMPLED = 2000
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


def read_listing(sample: Sample) -> Iterator[str]:
    """Lazily. The start of the text settles which form it has."""
    data = sample.data[:MOST_BYTES]
    text = data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "utf-8-sig", "replace")
    if "\0" not in text:
        lines = text.lower().splitlines()
        if _known_share(found[0] for found in _WORD.finditer(text)) >= 0.9:
            return _bare_list(lines)
        if _known_share(_statement_names(lines)) >= 0.5:
            return (name for name in map(spell, _statement_names(lines)) if name in _known())
    raise Abstain("it is neither a PE or ELF program nor a list of mnemonics")


def _bare_list(lines: list[str]) -> Iterator[str]:
    for line in lines:
        words = _WORD.findall(line)
        yield from map(spell, words[:1] if len(words) == 2 and spell(words[0]) in PREFIXES else words)


def _statement_names(lines: list[str]) -> Iterator[str]:
    for found in filter(None, map(_STATEMENT.match, lines)):
        if found["name"] == "xchg" and _TWO_BYTE_NOP.match(found["operands"]):
            yield "nop"
        elif found["name"] != "align" and not _DIRECTIVE.match(found["operands"]):
            yield found["name"]


def _known_share(words: Iterable[str]) -> float:
    known = [spell(word) in _known() for word in islice(words, WORDS_SAMPLED)]
    return sum(known) / max(len(known), 1)


@cache
def _known() -> frozenset[str]:
    from capstone import arm64_const

    arm64 = [name.removeprefix("ARM64_INS_") for name in vars(arm64_const) if name.startswith("ARM64_INS_")]
    branches = [f"b.{name[9:]}" for name in vars(arm64_const) if name.startswith("ARM64_CC_")]
    return frozenset(map(spell, [*X86_NAMES.values(), *arm64, *branches, *PREFIXES])) - {"invalid", "udf"}
