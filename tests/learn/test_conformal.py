import numpy as np
import pytest
from safetensors.numpy import load, save

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.core.features import Features
from malsieve.detectors.judge import judge
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.evaluation.evaluate import evaluate
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.conformal import evaluators
from malsieve.learn.conformal.carried import ATTACHMENT, assess, calibration_of
from malsieve.learn.conformal.distance import Landmarks
from malsieve.learn.conformal.pvalues import (
    Reference,
    confidence,
    credibility,
    fit_cutoffs,
    margin_strangeness,
    p_values,
)
from malsieve.learn.method import Lesson
from malsieve.learn.methods.bayes import Bayes
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from tests.drifting import apps, history

SCORES = np.array([[2], [1], [0.5], [-0.5], [-2], [-1.5], [-1], [0.3]])
CLASSES = np.array([1, 1, 1, 1, 0, 0, 0, 0])


def test_credibility_and_confidence_by_hand():
    reference = Reference.of(margin_strangeness(SCORES), CLASSES)
    found, malware = reference.p_values(margin_strangeness(np.array([[0.8], [0.2]]))), np.array([1, 1])
    assert credibility(found, malware).tolist() == [0.5, 0.25]
    assert confidence(found, malware).tolist() == [1, 0.75]


def test_a_calibration_row_is_left_out_of_its_own_reference():
    strangeness = margin_strangeness(SCORES)
    found = Reference.of(strangeness, CLASSES).own_p_values(strangeness, CLASSES)
    assert found[:4, 1] == pytest.approx([1, 2 / 3, 1 / 3, 0])
    assert found[3, 0] == 0.25


def test_p_values_are_those_of_a_loop_even_with_ties():
    random = np.random.default_rng(0)
    reference, values = np.sort(random.integers(20, size=50)), random.integers(-2, 23, size=200)
    counts = np.array([sum(each >= value for each in reference) for value in values])
    assert p_values(reference, values) == pytest.approx(counts / 50)
    assert p_values(reference, values, smoothed=True) == pytest.approx((counts + 1) / 51)


def test_cutoffs_reject_the_errors_and_no_more_than_the_budget():
    credible, predicted = np.tile(np.arange(100) / 100, 2), np.repeat([0, 1], 100)
    labels = predicted.copy()
    labels[:30], labels[100:103] = 1, 0
    assert fit_cutoffs(credible, predicted, labels, 0.1) == pytest.approx([0.1, 0.03])
    assert fit_cutoffs(credible, predicted, predicted, 0.1).tolist() == [0.1, 0]


def test_sketches_estimate_the_distance_within_each_class():
    def rows(*spans):
        return Table.of([Features(tokens=[f"t:{number}" for number in range(*span)]) for span in spans])

    landmarks = Landmarks.of(rows((0, 300), (300, 600)), np.array([0, 1]), 2)
    distances = landmarks.distances(rows((0, 300), (300, 450)))
    assert distances == pytest.approx(np.array([[0, 1], [1, 0.5]]), abs=0.12)


def problem(rows):
    data = history(1, rows)
    return evaluators.Problem(data.table, data.labels.astype(np.intp), lambda t, c: Bayes.fit(t, Lesson(c)))


@pytest.mark.parametrize(("name", "fits"), [("ice", 1), ("cce", 10), ("approx-tce", 11), ("tce", 81)])
def test_each_evaluator_keeps_the_familiar_and_rejects_the_new(name, fits):
    given, sizes = problem(80 if name == "tce" else 600), []

    def fit(table, classes):
        sizes.append(table.size)
        return given.fit(table, classes)

    evaluator = evaluators.EVALUATORS[name](evaluators.Problem(given.table, given.classes, fit))
    flagged, found = evaluator.judge(apps(["clean"] * 50 + ["old"] * 50 + ["new"] * 20, seed=5))
    assert len(sizes) == fits
    assert flagged[:100].tolist() == [False] * 50 + [True] * 50
    assert found.unsure[:100].mean() < 0.35
    assert found.unsure[100:].all()


def test_tce_refuses_what_would_take_too_long():
    with pytest.raises(MalsieveError, match="at most 2,000 rows"):
        evaluators.tce(problem(2001))


@pytest.fixture(scope="module")
def model():
    return train(history(2, 300), Plan("linear"))


def test_distance_catches_a_stranger_with_a_confident_score():
    labels = np.arange(400, dtype=np.int8) % 2
    vectors = np.random.default_rng(0).normal(100, 10, (400, 30)).astype(np.float32)
    vectors[:, 0] = labels
    model = train(Dataset(Table(400, vectors), labels), Plan(options={"trees": "5", "columns": "1"}))
    table = Table(2, np.array([[1] + [100] * 29, [1] + [1e6] * 29], np.float32))
    found = assess(model, table, model.score(table))
    assert found.by_score[0] == found.by_score[1] > 0.1
    assert found.strange.tolist() == found.unsure.tolist() == [False, True]


def test_a_saved_model_reports_credibility_and_says_why_it_is_unsure(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    usual = [judge("m", loaded, apps(["clean"], seed)) for seed in range(40)]
    novel = judge("m", loaded, apps(["new"]))
    assert 0.25 < np.mean([finding.credibility for finding in usual]) < 0.75
    assert sum(finding.unsure for finding in usual) <= 6
    assert (novel.credibility, novel.unsure) == (0, True)
    assert "unsure, as the file is unlike" in novel.evidence[0].detail


def test_the_alarm_needs_drift_and_enough_rows(model):
    def alarm(kinds):
        table = apps(kinds, seed=9)
        found = assess(model, table, model.score(table))
        return calibration_of(model).shows_drift(found.unsure, found.credibility)

    assert not alarm(["clean"] * 150 + ["old"] * 50)
    assert alarm(["clean"] * 150 + ["new"] * 50)
    assert not alarm(["new"] * 5)
    assert calibration_of(model).shows_drift(np.zeros(50, bool), np.full(50, 0.15))


def test_evaluate_sets_credibility_beside_probability(model):
    found = evaluate(model, history(5, 100).since("2020-03")).figures
    assert found.f1 < 0.8
    assert found.rejection.conformal.f1_kept == 1
    assert found.rejection.conformal.errors_rejected == 1
    assert 50 / 300 <= found.rejection.rate < 0.25


def test_a_model_of_families_is_calibrated_too():
    kinds = np.array(["a", "b", "c"] * 30, object)
    model = train(Dataset(apps(kinds), np.ones(90, np.int8), families=kinds), Plan("bayes", "family"))
    assert "unsure" in judge("m", model, apps(["new"])).evidence[0].detail
    table = apps(kinds, seed=3)
    assert assess(model, table, model.score(table)).unsure.mean() < 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": np.array([2])}, "version 2"), ({"ends": np.array([1, 10**9])}, "landmarks")],
)
def test_an_unknown_or_damaged_calibration_is_refused(model, change, message):
    content = save(load(model.attachments[ATTACHMENT]) | change)
    with pytest.raises(DamagedStore, match=message):
        calibration_of(Model(model.manifest, model.method, attachments={ATTACHMENT: content}))
