"""Models of behaviour, which keep silent on a run that shows too little."""

from malsieve.core.errors import Abstain
from malsieve.core.features import Features
from malsieve.core.report import Evidence
from malsieve.detectors.layer import Finding
from malsieve.detectors.model_layer import ModelLayer
from malsieve.formats.sample import Sample

FEWEST_FUNCTIONS = 10  # distinct ones; a program that starts at all calls more


class BehaviourLayer(ModelLayer):
    def features(self, sample: Sample) -> Features:
        if shortfall := _shortfall(sample):
            raise Abstain(shortfall)
        return super().features(sample)

    def inspect(self, sample: Sample) -> Finding:
        if shortfall := _shortfall(sample):
            return Finding([Evidence(self.name, "too-little-behaviour", shortfall)])
        return super().inspect(sample)


def _shortfall(sample: Sample) -> str | None:
    from malsieve.formats.sandbox.run import read_run

    if sample.type != "sandbox-report":
        raise Abstain("it is no sandbox report")
    if (functions := len(read_run(sample).calls)) >= FEWEST_FUNCTIONS:
        return None
    return (
        f"the model abstains: the run shows too little (distinct calls: {functions}, of {FEWEST_FUNCTIONS} "
        "needed). The program may have crashed or noticed the sandbox, so it may still be harmful"
    )
