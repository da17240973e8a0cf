"""The 512 bytes at a program's entry point, without their operands."""

from malsieve.features import entry_bytes
from malsieve.features.feature_set import FeatureSet

FEATURE_SET = FeatureSet(1, entry_bytes.TYPES, entry_bytes.without_operands, entry_bytes.describe)
