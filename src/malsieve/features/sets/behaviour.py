"""Feature set `behaviour`: a sandbox report's tokens, and its calls in order."""

from itertools import chain, islice

from malsieve.core.errors import Abstain
from malsieve.core.features import Features
from malsieve.features.behaviour.tokens import in_words, tokens
from malsieve.features.feature_set import FeatureSet
from malsieve.formats.sample import Sample
from malsieve.formats.sandbox.run import Run, read_run

MOST_CALLS = 100_000
FEWEST_FUNCTIONS = 10  # distinct ones; a program that starts at all calls more


class TooLittleBehaviour(Abstain):
    """A run from which a model could tell only that it was cut short."""


def extract(sample: Sample) -> Features:
    run = read_run(sample)
    if len(run.calls) < FEWEST_FUNCTIONS:
        raise TooLittleBehaviour(
            f"the run shows too little (distinct calls: {len(run.calls)}, of {FEWEST_FUNCTIONS} needed)"
        )
    return features_of(run)


def features_of(run: Run) -> Features:
    """The sequence runs process by process, in lower case as in the Mal-API-2019 data set."""
    calls = islice(chain.from_iterable(process.calls for process in run.processes), MOST_CALLS)
    return Features(tokens=tokens(run), sequence=list(map(str.lower, calls)))


def describe(sample: Sample, name: str) -> str:
    words = in_words(name)
    is_absent = words != name and name not in (sample.view(extract).tokens or ())
    return f"never {words}" if is_absent else words


FEATURE_SET = FeatureSet(1, frozenset({"sandbox-report"}), extract, describe)
