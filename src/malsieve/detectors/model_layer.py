"""A trained model as a layer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Abstain, MalsieveError
from malsieve.core.features import Features
from malsieve.core.report import Evidence, Level
from malsieve.core.text import valid_text
from malsieve.detectors.judge import judge
from malsieve.detectors.layer import Finding, Layer
from malsieve.features.feature_set import FeatureSet
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats.sample import Sample
from malsieve.learn.manifest import Manifest
from malsieve.store.models import Located

if TYPE_CHECKING:
    from malsieve.learn.model import Model
    from malsieve.learn.table import Table

REASONS_FOR, REASONS_AGAINST = 6, 3
_PROGRAMS = ("pe", "elf")
_DESCRIBED = 40  # features; several may come down to the same words


def feature_set_name(name: str, manifest: Manifest) -> str:
    if manifest.feature_set is None:
        raise MalsieveError(
            f"{name} cannot judge files: it was trained on columns that no feature set computes from a file. "
            "It can score tables, with `malsieve evaluate`."
        )
    if manifest.feature_set not in FEATURE_SETS:
        raise MalsieveError(f"{name} needs the feature set '{manifest.feature_set}'. Upgrade malsieve.")
    return manifest.feature_set


def feature_set_of(name: str, manifest: Manifest) -> FeatureSet:
    """The feature set that a model was trained on, refused if it has changed since."""
    feature_set = FEATURE_SETS[feature_set_name(name, manifest)]
    if feature_set.version != manifest.feature_version:
        raise MalsieveError(
            f"{name} was trained on version {manifest.feature_version} of the feature set "
            f"'{manifest.feature_set}', and this is version {feature_set.version}. Train it again."
        )
    return feature_set


class ModelLayer(Layer):
    gives_score = True  # whether it may be the main model of a file's type
    flags_alone = True
    is_asked_for = False  # then its score is evidence even where it passes no threshold
    explains_all = False  # and not only the scores that pass a threshold

    def __init__(self, located: Located, manifest: Manifest) -> None:
        feature_set_name(located.name, manifest)
        self.located = located
        self.manifest = manifest
        self.name = located.name
        self.version = "+".join(
            dict.fromkeys([located.version, *(n.partition(" ")[0] for n in manifest.notes)])
        )
        self.types = None if manifest.types is None else frozenset(manifest.types)

    @cached_property
    def model(self) -> "Model":
        with CLOCK.paused():
            model = self.located.load()
        return model if self.flags_alone else model.with_manifest(alone="never")

    @cached_property
    def feature_set(self) -> FeatureSet:
        with CLOCK.paused():
            return feature_set_of(self.name, self.manifest)

    def load(self) -> None:
        _ = self.feature_set, self.model

    def features(self, sample: Sample) -> Features:
        if not self.feature_set.reads(sample):
            raise Abstain(f"{self.name} does not read type {sample.type}")
        return sample.view(self.feature_set.extract)

    def inspect(self, sample: Sample) -> Finding:
        try:
            return self.judged(sample)
        except Abstain as reason:
            # Silence would pass for a clean score. But no one expects a model of programs to judge a picture.
            if not self.is_asked_for or sample.type not in (self.types or _PROGRAMS):
                raise
            return Finding([Evidence(self.name, "abstained", valid_text(str(reason)))])

    def judged(self, sample: Sample) -> Finding:
        finding = sample.view(self._finding)
        if not finding.evidence:
            raise Abstain("it gives the model too little to go on")
        evidence = [item for item in finding.evidence if self._is_notable(item)]
        return replace(finding, evidence=evidence, score=finding.score if self.gives_score else None)

    def elaborate(self, sample: Sample) -> Iterable[Evidence]:
        evidence = sample.view(self._finding).evidence
        yield from (item for item in evidence if not self._is_notable(item))
        if any(self.explains_all or item.level is not Level.NOTE for item in evidence):
            yield from self._reasons(sample)

    def _is_notable(self, evidence: Evidence) -> bool:
        return self.is_asked_for or evidence.level is not Level.NOTE or self.manifest.target == "family"

    def _table(self, sample: Sample) -> "Table":
        features = self.features(sample)
        from malsieve.learn.table import Table

        return Table.of([features])

    def _finding(self, sample: Sample) -> Finding:
        table = sample.view(self._table)
        return judge(self.name, self.model, table)

    def _reasons(self, sample: Sample) -> Iterator[Evidence]:
        """The strongest contributions in words."""
        weights: dict[str, float] = defaultdict(float)
        for feature, weight in self.model.explain(sample.view(self._table))[:_DESCRIBED]:
            weights[self.describe(sample, feature)] += weight
        ranked = sorted(weights.items(), key=lambda reason: -reason[1])
        for words, weight in ranked[:REASONS_FOR]:
            if weight > 0:
                yield Evidence(self.name, "raises-score", words, weight=weight)
        for words, weight in ranked[::-1][: REASONS_AGAINST if self.explains_all else 0]:
            if weight < 0:
                yield Evidence(self.name, "lowers-score", words, weight=weight)

    def describe(self, sample: Sample, feature: str) -> str:
        return self.feature_set.describe(sample, feature)
