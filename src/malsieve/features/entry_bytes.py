"""The bytes at a program's entry point."""

import iced_x86
import numpy as np

from malsieve.core.errors import Abstain
from malsieve.core.features import Features, vector_place
from malsieve.features.opcodes.disassembly import BITNESS
from malsieve.formats.code import Code, read_code
from malsieve.formats.sample import Sample

LENGTH = 512
TYPES = frozenset({"pe", "elf"})


def as_they_are(sample: Sample) -> Features:
    return _features(_read(sample)[1])


def without_operands(sample: Sample) -> Features:
    """With zeros for addresses and constants, which change from build to build."""
    code, start = _read(sample)
    if code.architecture not in BITNESS:
        raise Abstain("its code is not for x86 or x86-64")
    masked = bytearray(start)
    decoder = iced_x86.Decoder(BITNESS[code.architecture], start)
    for instruction in decoder:
        found = decoder.get_constant_offsets(instruction)
        for offset, size in (
            (found.displacement_offset, found.displacement_size),
            (found.immediate_offset, found.immediate_size),
            (found.immediate_offset2, found.immediate_size2),
        ):
            masked[instruction.ip + offset : instruction.ip + offset + size] = bytes(size)
    return _features(masked[:LENGTH])


def describe(sample: Sample, name: str) -> str:
    place = vector_place(name)
    return f"the byte {place} places after the entry point"


def _read(sample: Sample) -> tuple[Code, bytes]:
    code = sample.view(read_code)
    if code is None or code.entry_offset is None:
        raise Abstain("it has no entry point")
    if code.managed:
        raise Abstain("its code is managed (.NET)")
    return code, sample.data[code.entry_offset : code.entry_offset + LENGTH]


def _features(start: bytes | bytearray) -> Features:
    return Features(vector=np.frombuffer(start.ljust(LENGTH, b"\0"), np.uint8).astype(np.float32))
