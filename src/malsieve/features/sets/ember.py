"""The 2,568 numbers of EMBER feature version 3, for a file of any type."""

from malsieve.core.features import Features, vector_place
from malsieve.features.feature_set import FeatureSet
from malsieve.formats.sample import Sample


def extract(sample: Sample) -> Features:
    from malsieve.features.ember.extract import read_record
    from malsieve.features.ember.vector import vectorise

    return Features(vector=vectorise(sample.view(read_record)))


def describe(sample: Sample, feature: str) -> str:
    from malsieve.features.ember import words

    return words.describe(sample, vector_place(feature))


FEATURE_SET = FeatureSet(version=3, types=None, extract=extract, describe=describe)
