"""The flags of a PE file's fixed headers alone: cheap enough for every file of a scan."""

from collections.abc import Mapping

from malsieve.core.errors import Abstain
from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.features.flags.flag import describe_among
from malsieve.features.flags.pe_header import FLAGS, RULES
from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample


def extract(sample: Sample) -> Features:
    if (pe := sample.view(read_pe)) is None:
        raise Abstain("its PE headers cannot be read")
    return of_header(pe.header)


def of_header(header: Mapping[str, int]) -> Features:
    blank = header["SizeOfUninitializedData"]
    if blank and header["BaseOfCode"] == header["SectionAlignment"] + blank:
        raise Abstain("its headers are those that UPX gives to every program, clean or not")
    return Features(numbers={rule.name: float(rule.raised_by(header)) for rule in RULES})


def describe(sample: Sample, name: str) -> str:
    return describe_among(FLAGS, sample, name)


FEATURE_SET = FeatureSet(1, frozenset({"pe"}), extract, describe)
