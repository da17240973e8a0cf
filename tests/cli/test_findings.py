from malsieve import Evidence, Level, Report, Verdict
from malsieve.cli.findings import heading, worst_first


def flagged(path, main_score, layer, score):
    evidence = [Evidence(layer, "malware", "", score, Level.STRICT)]
    return Report(path=path, type="pe", verdict=Verdict.SUSPICIOUS, score=main_score, evidence=evidence)


def test_findings_show_and_sort_by_the_score_that_flagged():
    reports = [flagged("a", 0.95, "ember-pe", 0.95), flagged("b", 0.1, "mine", 0.99)]
    assert list(map(heading, worst_first(reports))) == ["b  (pe, mine 0.990)", "a  (pe, score 0.950)"]
