"""The `hmm-scores` feature set: a program's log-likelihood per opcode under each shipped compiler model.

After Annachhatre et al. (2015). Retraining those models changes these values, and so calls for a new version.
"""

from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.features.opcodes.static import read_opcodes
from malsieve.formats.sample import Sample
from malsieve.learn.hmm.rows import tidy_rows
from malsieve.learn.table import Ragged, Table
from malsieve.store import compilers

_PREFIX = "llpo:"


def extract(sample: Sample) -> Features:
    models = compilers.load()
    (scores,) = models.llpo(tidy_rows(Table(1, sequence=Ragged.of([sample.view(read_opcodes)]))))
    return Features(
        numbers={_PREFIX + name: float(score) for name, score in zip(models.names, scores, strict=True)}
    )


def describe(sample: Sample, feature: str) -> str:
    scores = sample.view(extract).numbers or {}
    return (
        f"as {feature.removeprefix(_PREFIX)} code it has a log-likelihood of {scores[feature]:.2f} per opcode"
    )


FEATURE_SET = FeatureSet(version=1, types=None, extract=extract, describe=describe)
