import pytest

from malsieve import Evidence, Gap, Level, Report, Verdict
from malsieve.engine import policy


@pytest.mark.parametrize(
    ("levels", "verdict"),
    [
        ("", "clean"),
        ("note", "clean"),
        ("loose", "clean"),
        ("loose loose", "clean"),
        ("hint", "suspicious"),
        ("hint hint", "suspicious"),
        ("alert", "suspicious"),
        ("strict", "suspicious"),
        ("strict strict", "suspicious"),
        ("strict alert", "suspicious"),
        ("loose hint", "suspicious"),
        ("strict hint", "malicious"),
        ("match", "malicious"),
        ("match allowed", "clean"),
    ],
)
def test_levels_from_layers_that_are_no_measured_pair(levels, verdict):
    evidence = [Evidence(f"layer{n}", "", "", level=Level(level)) for n, level in enumerate(levels.split())]
    assert policy.weigh(evidence) == verdict


def test_a_finding_outranks_a_gap_and_a_gap_outranks_nothing():
    gaps = [Gap("encrypted", "a")]
    assert policy.verdict_of(Report(path="a", gaps=gaps)) == "incomplete"
    member = Report(path="a!b", verdict=Verdict.SUSPICIOUS)
    assert policy.verdict_of(Report(path="a", gaps=gaps, members=[member])) == "suspicious"
