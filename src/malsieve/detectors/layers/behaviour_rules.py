"""What a sandbox report shows. Installers and debuggers do some of it too, so one rule alone is a note."""

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import Finding, Layer, Settings
from malsieve.formats.sample import Sample

_EXTORTION = {"mass-rewriting", "deletes-backups"}


class BehaviourRules(Layer):
    name = "behaviour-rules"
    version = "1"
    types = frozenset({"sandbox-report"})
    order = 30

    def inspect(self, sample: Sample) -> Finding:
        from malsieve.features.behaviour.rules import RULES
        from malsieve.formats.sandbox.run import read_run

        run = read_run(sample)
        evidence = [
            Evidence(self.name, rule.name, f"{rule.meaning}: {proof}; ATT&CK {rule.attack}")
            for rule in RULES
            if (proof := rule.proof(run))
        ]
        if {item.name for item in evidence} >= _EXTORTION:
            detail = "Rewrites the user's documents, and deletes the backups that would restore them"
            evidence.append(Evidence(self.name, "ransomware", detail, level=Level.ALERT))
        return Finding(evidence)


def prepare(settings: Settings) -> list[Layer]:
    return [BehaviourRules()]
