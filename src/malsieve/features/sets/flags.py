"""Named traits of PE, ELF, PDF and Office files: a column for each, 1 where the file raises it."""

from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.features.flags.catalogue import FLAGS, raised
from malsieve.features.flags.flag import describe_among
from malsieve.formats.sample import Sample

_NONE_RAISED = {flag.name: 0.0 for flags in FLAGS.values() for flag in flags}


def extract(sample: Sample) -> Features:
    return Features(numbers=_NONE_RAISED | {flag.name: 1.0 for flag in sample.view(raised)})


def describe(sample: Sample, name: str) -> str:
    return describe_among(FLAGS[sample.type], sample, name)


FEATURE_SET = FeatureSet(1, frozenset(FLAGS), extract, describe)
