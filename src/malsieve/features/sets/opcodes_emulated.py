"""The `opcodes-emulated` feature set: the instructions that run from the entry point and have an effect.

Unreached code is not proven dead, so a file whose trace is too short keeps its plain `opcodes`.
"""

from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.features.opcodes.dead_code import effective
from malsieve.features.opcodes.disassembly import x86_names
from malsieve.features.opcodes.emulator import trace
from malsieve.features.opcodes.static import FEWEST_OPCODES, describe_run, read_opcodes
from malsieve.formats.sample import Sample


def live_opcodes(sample: Sample) -> list[str]:
    opcodes = list(x86_names(effective(sample.view(trace).steps)))
    return opcodes if len(opcodes) >= FEWEST_OPCODES else sample.view(read_opcodes)


def extract(sample: Sample) -> Features:
    return Features(sequence=sample.view(live_opcodes))


def describe(sample: Sample, feature: str) -> str:
    return describe_run(sample.view(live_opcodes), feature)


FEATURE_SET = FeatureSet(version=1, types=None, extract=extract, describe=describe)
