import numpy as np
import pytest

from malsieve.core.features import Features
from malsieve.learn.likeness.traits import Traits
from malsieve.learn.stream import learners, tfidf
from malsieve.learn.stream.detectors import DETECTORS, Level
from malsieve.learn.stream.pool import Pool, WaryPool, juvenilization
from malsieve.learn.table import Table
from tests.drifting import apps


def levels_until_drift(name, losses):
    detector, levels = DETECTORS[name](0), []
    for loss in losses:
        levels.append(detector.update(float(loss)))
        if levels[-1] is Level.DRIFT:
            break
    return levels, detector


WORSENING = [number % (10 if number <= 1000 else 2) == 0 for number in range(1, 2001)]


@pytest.mark.parametrize(("name", "warning", "drift"), [("ddm", 1022, 1046), ("eddm", 1180, 1256)])
def test_warning_then_drift(name, warning, drift):
    """With the population's deviation of the gaps, EDDM would warn at 1,182; river takes the sample's."""
    levels, detector = levels_until_drift(name, WORSENING)
    assert (levels.index(Level.WARNING) + 1, len(levels)) == (warning, drift)
    assert 1 < detector.span <= drift - warning + 1


def test_ddm_forgives_the_first_error_after_a_flawless_start():
    assert Level.DRIFT not in levels_until_drift("ddm", [0] * 200 + [1] + [0] * 50)[0]


def test_adwin_reports_only_a_change_for_the_worse():
    assert 1056 <= len(levels_until_drift("adwin", WORSENING)[0]) <= 1088
    assert Level.DRIFT not in levels_until_drift("adwin", WORSENING[::-1])[0]


def test_kswin_fires_on_the_fourteenth_one():
    assert len(levels_until_drift("kswin", [0] * 100 + [1] * 30)[0]) == 114


def test_tfidf_keeps_the_commonest_tokens_of_each_kind(monkeypatch):
    monkeypatch.setattr(tfidf, "TOKENS_OF_A_KIND", 2)
    table = Table.of(
        [Features(tokens=row) for row in (["a:x", "a:y", "b:z"], ["a:x", "a:zz"], ["a:x"], ["a:y"])]
    )
    extractor = tfidf.Extractor.fit(table)
    x, y = np.log(5 / 4) + 1, np.log(5 / 3) + 1
    assert extractor.encoder.names == ["a:x", "a:y", "b:z"]
    assert extractor.extract(table)[0] == pytest.approx([x / np.hypot(x, y), y / np.hypot(x, y), 1])


@pytest.mark.parametrize(
    ("kind", "weight"), list(zip(learners.LEARNERS, [0.5, 1, 1 / 3, 1, 1 / 11], strict=True))
)
def test_one_step_from_zero(kind, weight):
    learner = kind(3)
    learner.learn(np.array([0, 1]), 1)
    assert [learner.score(np.array([feature])) for feature in range(3)] == pytest.approx([weight, weight, 0])


def test_arow_halves_its_variance_and_rda_shrinks_without_an_update():
    arow, rda = learners.Arow(2), learners.DualAveraging(2)
    for _ in range(2):
        arow.learn(np.array([0, 1]), 1)
        rda.learn(np.array([0, 1]), 1)
    assert arow.score(np.array([0])) == pytest.approx(1 / 3 + (1 / 3) * 0.5 / 2)
    assert rda.score(np.array([0])) == 0.5


def test_juvenilization_counts_its_own_side():
    buffered = np.array([[2, 1, 0.7, 0.5, 0.2, -1]] * 2)
    assert juvenilization(buffered, np.array([0.7, 0])) == pytest.approx([0.6, 0])


def trained(kind, self_updating):
    return kind(Traits.of(apps(["clean", "old", "clean"] * 100)), np.tile([0, 1, 0], 100), self_updating)


def flags(pool, table):
    return [vote.is_malicious for vote in pool.judge(Traits.of(table))]


@pytest.mark.parametrize("kind", [Pool, WaryPool])
@pytest.mark.parametrize("self_updating", [False, True])
def test_a_pool_learns_new_features_only_when_it_may(kind, self_updating):
    pool, old = trained(kind, self_updating), apps(["old"] * 300, 1)
    mutants = Table.of([Features(tokens=[*old.tokens.row(row), "api:fresh"]) for row in range(old.size)])
    assert all(flags(pool, mutants))
    assert not any(flags(pool, apps(["clean"] * 20, 2)))
    (fresh,) = pool._rows(Traits.of(Table.of([Features(tokens=["api:fresh"])])))
    assert pool._score(fresh).any() == self_updating


def test_the_wary_pool_undoes_a_batch_that_cost_it_f1(monkeypatch):
    pool, probe = trained(WaryPool, True), apps(["old"] * 5, 3)

    def poisoned(row):
        for learner in pool._learners:
            learner.learn(row, -1)

    with monkeypatch.context() as patch:
        patch.setattr(pool, "_judge", poisoned)
        pool.judge(Traits.of(apps(["old"] * 300, 4)))
    assert all(flags(pool, probe))
