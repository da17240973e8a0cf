"""Feature set `android`: structural numbers, empirical flags, and tokens with the certificate's strings."""

import numpy as np

from malsieve.core.features import Features
from malsieve.features.android.flags import FLAGS, raised_flags
from malsieve.features.android.structure import structure
from malsieve.features.android.tokens import WORDS, spelling, token_in_words, tokens
from malsieve.features.feature_set import FeatureSet
from malsieve.formats.android.app import read_app
from malsieve.formats.sample import Sample

_FLAG = "flag."


def extract(sample: Sample) -> Features:
    app = sample.view(read_app)
    raised = raised_flags(app)
    numbers = dict(structure(app)) | {_FLAG + name: name in raised for name in FLAGS}
    # Rounded to 32 bits here, so that a message carries exactly what a model would get from the app.
    rounded = np.array(list(numbers.values()), np.float32).tolist()
    return Features(numbers=dict(zip(numbers, rounded, strict=True)), tokens=tokens(app))


def in_words(features: Features, name: str) -> str:
    """What one feature says of an app, from its features alone."""
    kind, _, value = name.partition(":")
    if kind in WORDS:
        return token_in_words(kind, value, name in (features.tokens or ()))
    number = (features.numbers or {}).get(name)
    if number is None:
        return name
    if flag := FLAGS.get(name.removeprefix(_FLAG)):
        return flag.words if number else f"not so: {flag.words}"
    return f"{name} is {number:,.0f}"


def describe(sample: Sample, name: str) -> str:
    kind, _, value = name.partition(":")
    if written := spelling(sample.view(read_app), kind, value):
        return token_in_words(kind, written)
    return in_words(sample.view(extract), name)


FEATURE_SET = FeatureSet(1, frozenset({"apk", "android-bundle"}), extract, describe)
