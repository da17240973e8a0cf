"""A linear sweep over a program's code."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice, starmap
from operator import attrgetter

import iced_x86

from malsieve.core.errors import Abstain
from malsieve.core.mnemonics import spell
from malsieve.formats.byte_counts import count_bytes
from malsieve.formats.code import Code
from malsieve.formats.sample import Sample
from malsieve.formats.span import Span

BITNESS = {"x86": 32, "x86-64": 64}
MOST_BYTES = 4 << 20
PACKED_ENTROPY = 7.2  # bits per byte; compiled code stays under 7

X86_NAMES = {number: name for name, number in vars(iced_x86.Mnemonic).items() if name.isupper()}

_naming_fields = attrgetter("mnemonic", "has_lock_prefix", "has_rep_prefix", "has_repne_prefix")
_ZERO_FILL = re.compile(bytes(32) + b"+")


def disassemble(sample: Sample, code: Code) -> Iterator[str]:
    """Lazily, from the lowest address. Bytes that are no instruction are passed over."""
    if code.managed:
        raise Abstain("its code is managed (.NET)")
    if code.architecture == "other":
        raise Abstain("its code is not for x86, x86-64 or ARM64")
    if _is_packed(sample, code):
        raise Abstain("its code is packed")
    for piece in _pieces(sample, code):
        if code.architecture == "arm64":
            yield from _arm64_names(piece)
        else:
            yield from x86_names(iced_x86.Decoder(BITNESS[code.architecture], piece))


def x86_names(instructions: Iterable[iced_x86.Instruction]) -> Iterator[str]:
    return filter(None, starmap(_x86_name, map(_naming_fields, instructions)))


@cache
def _x86_name(mnemonic: int, lock: bool, rep: bool, repne: bool) -> str:
    """A prefixed instruction goes by its prefix: the first word of its line is all that opcode lists keep."""
    name = spell(X86_NAMES[mnemonic])
    if name == "invalid":
        return ""
    branches = name.startswith("j") or name in ("call", "ret")  # on which the byte of repne means bnd
    return "lock" if lock else "rep" if rep else "repne" if repne and not branches else name


def _arm64_names(piece: bytes) -> Iterator[str]:
    import capstone

    decoder = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
    decoder.skipdata = True
    step = 1 << 16  # capstone decodes all that it is given before it yields
    for first in range(0, len(piece), step):
        for _, _, name, _ in decoder.disasm_lite(piece[first : first + step], 0):
            if name not in (".byte", "udf"):
                yield spell(name)


def _pieces(sample: Sample, code: Code) -> Iterator[bytes]:
    """The code without its long runs of zeros, which x86 would read as additions."""
    left = MOST_BYTES
    for region in code.text:
        data = sample.data[region.offset : region.offset + min(region.size, left)]
        left -= len(data)
        yield from [data] if code.architecture == "arm64" else _ZERO_FILL.split(data)


def _is_packed(sample: Sample, code: Code) -> bool:
    """Most of the code looks random, or is yet to be written into room that the file leaves empty."""
    present = sum(region.size for region in code.text)
    room = sum(r.memory_size - r.size for r in code.regions if r.executable and r.writable and not r.size)
    counts = sample.view(count_bytes)
    random = sum(
        region.size
        for region in islice(code.text, 100)
        if counts.entropy(Span(region.offset, region.offset + region.size)) > PACKED_ENTROPY
    )
    return room > present or 2 * random > present
