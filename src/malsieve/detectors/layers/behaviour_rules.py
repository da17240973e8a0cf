"""What a sandbox report shows. Installers and debuggers do some of it too, so it is only ever a note."""

from malsieve.core.report import Evidence
from malsieve.detectors.layer import Finding, Layer, Settings
from malsieve.formats.sample import Sample


class BehaviourRules(Layer):
    name = "behaviour-rules"
    version = "1"
    types = frozenset({"sandbox-report"})
    order = 30

    def inspect(self, sample: Sample) -> Finding:
        from malsieve.features.behaviour.rules import RULES
        from malsieve.formats.sandbox.run import read_run

        run = read_run(sample)
        return Finding(
            [
                Evidence(self.name, rule.name, f"{rule.meaning}: {proof}; ATT&CK {rule.attack}")
                for rule in RULES
                if (proof := rule.proof(run))
            ]
        )


def prepare(settings: Settings) -> list[Layer]:
    return [BehaviourRules()]
