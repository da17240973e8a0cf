"""Evidence to a verdict. docs/verdicts.md gives the reasons."""

from collections.abc import Sequence

from malsieve.core.report import Evidence, Level, Report, Verdict

MEASURED_PAIRS: frozenset[tuple[str, str]] = frozenset({("pe-flagnet", "ember-pe")})
"""(witness, model). Layers that read the same fields err together, so one confirms another only where their
joint false-alarm rate on clean software has been measured. The witness's model card has the figures."""

_PAST_A_THRESHOLD = {Level.STRICT, Level.LOOSE}
_FLAGS_ALONE = {Level.HINT, Level.STRICT, Level.ALERT}


def verdict_of(report: Report) -> Verdict:
    """The worst of a file's own evidence, its gaps and its members."""
    verdict = weigh(report.evidence)
    if report.gaps and verdict is Verdict.CLEAN:
        verdict = Verdict.INCOMPLETE
    if not report.members:
        return verdict
    return Verdict.worst([verdict, *(member.verdict for member in report.members)])


def weigh(evidence: Sequence[Evidence]) -> Verdict:
    if not evidence:
        return Verdict.CLEAN
    levels = {item.level for item in evidence}
    if Level.ALLOWED in levels:
        return Verdict.CLEAN
    confirmed = {
        item.level
        for item in evidence
        if item.level in _PAST_A_THRESHOLD and any(_confirms(other, item) for other in evidence)
    }
    if Level.MATCH in levels or Level.STRICT in confirmed:
        return Verdict.MALICIOUS
    return Verdict.SUSPICIOUS if confirmed or levels & _FLAGS_ALONE else Verdict.CLEAN


def awaits_confirmation(evidence: Sequence[Evidence]) -> bool:
    return any(item.level in _PAST_A_THRESHOLD for item in evidence)


def _confirms(witness: Evidence, model: Evidence) -> bool:
    if witness.level is Level.HINT:
        return True
    return witness.level is not Level.NOTE and (witness.layer, model.layer) in MEASURED_PAIRS
