"""The `opcodes` feature set: the mnemonics of a program, or of a text file that lists them."""

from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.features.opcodes.static import describe_run, read_opcodes
from malsieve.formats.sample import Sample


def extract(sample: Sample) -> Features:
    return Features(sequence=sample.view(read_opcodes))


def describe(sample: Sample, feature: str) -> str:
    return describe_run(sample.view(read_opcodes), feature)


FEATURE_SET = FeatureSet(version=1, types=None, extract=extract, describe=describe)
