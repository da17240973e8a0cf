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


@pytest.mark.parametrize(
    ("model", "level", "verdict"),
    [
        ("ember-pe", "strict", "malicious"),
        ("ember-pe", "loose", "suspicious"),
        ("pe-starter", "strict", "suspicious"),
    ],
)
def test_a_witness_confirms_only_the_model_that_it_was_measured_with(model, level, verdict):
    witness = Evidence("pe-flagnet", "", "", level=Level.LOOSE)
    assert policy.weigh([witness]) == "clean"
    assert policy.weigh([Evidence(model, "", "", level=Level(level)), witness]) == verdict


def test_a_finding_outranks_a_gap_and_a_gap_outranks_nothing():
    gaps = [Gap("encrypted", "a")]
    assert policy.verdict_of(Report(path="a", gaps=gaps)) == "incomplete"
    member = Report(path="a!b", verdict=Verdict.SUSPICIOUS)
    assert policy.verdict_of(Report(path="a", gaps=gaps, members=[member])) == "suspicious"
