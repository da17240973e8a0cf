"""Models of behaviour, which always say so where a run shows too little to judge."""

from malsieve.core.report import Evidence
from malsieve.detectors.layer import Finding
from malsieve.detectors.model_layer import ModelLayer
from malsieve.formats.sample import Sample


class BehaviourLayer(ModelLayer):
    def judged(self, sample: Sample) -> Finding:
        from malsieve.features.sets.behaviour import TooLittleBehaviour

        try:
            return super().judged(sample)
        except TooLittleBehaviour as reason:
            detail = (
                f"the model abstains: {reason}. "
                "The program may have crashed or noticed the sandbox, so it may still be harmful"
            )
            return Finding([Evidence(self.name, "too-little-behaviour", detail)])
