"""The 512 bytes at a program's entry point."""

from malsieve.features import entry_bytes
from malsieve.features.feature_set import FeatureSet

FEATURE_SET = FeatureSet(1, entry_bytes.TYPES, entry_bytes.as_they_are, entry_bytes.describe)
