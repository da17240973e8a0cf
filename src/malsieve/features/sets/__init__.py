"""One module per feature set, named for it, each with a `FEATURE_SET`."""

from malsieve.core.registry import Registry
from malsieve.features.feature_set import FeatureSet

FEATURE_SETS: Registry[FeatureSet] = Registry("feature set", __name__, "FEATURE_SET")
