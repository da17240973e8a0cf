"""What every feature set provides."""

from collections.abc import Callable
from dataclasses import dataclass

from malsieve.core.features import Features
from malsieve.formats.sample import Sample


@dataclass(frozen=True)
class FeatureSet:
    """Scanning and training share `extract`; call it as `sample.view(feature_set.extract)`."""

    version: int  # raised whenever the same file would give other values
    types: frozenset[str] | None  # the file types it reads; None for any
    extract: Callable[[Sample], Features]  # may raise Abstain or Unread
    describe: Callable[[Sample, str], str]  # a feature's name to words about this very file

    def reads(self, sample: Sample) -> bool:
        return self.types is None or sample.type in self.types
