import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as reference

from malsieve.learn import metrics
from malsieve.learn.thresholds import clean_needed, fit_threshold, unknown_floor

SCORED_ROWS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 5)), max_size=30)


@given(SCORED_ROWS)
def test_figures_agree_with_scikit_learn_despite_ties(rows):
    labels, scores = np.array([(0, 2), (1, 3), *rows]).T
    assert metrics.roc_auc(labels, scores) == pytest.approx(reference.roc_auc_score(labels, scores))
    assert metrics.pr_auc(labels, scores) == pytest.approx(reference.average_precision_score(labels, scores))
    assert metrics.Confusion.of(labels, scores > 2).f1 == pytest.approx(
        reference.f1_score(labels, scores > 2)
    )
    fpr, recall, _ = reference.roc_curve(labels, scores, drop_intermediate=False)
    assert metrics.recall_at(labels, scores, 0.25) == recall[fpr <= 0.25].max()


@pytest.mark.parametrize("labels", [[], [0, 0], [1, 1]])
def test_one_class_gives_no_figure(labels):
    scores = np.arange(len(labels))
    figures = (
        metrics.roc_auc(labels, scores),
        metrics.pr_auc(labels, scores),
        metrics.recall_at(labels, scores, 0.1),
    )
    assert np.isnan(figures).all()


def test_unknown_is_a_miss_and_no_class():
    assert metrics.macro_f1(["a", "a", "b"], ["a", "unknown", "b"]) == pytest.approx((2 / 3 + 1) / 2)


def test_aut():
    assert metrics.aut([0.9, 0.8, 0.4]) == pytest.approx(0.725)
    with pytest.raises(ValueError, match="two periods"):
        metrics.aut([0.9])


def test_exact_intervals():
    assert metrics.rate_interval(0, 20) == pytest.approx((0, 1 - 0.025 ** (1 / 20)))
    assert metrics.rate_interval(5, 100) == pytest.approx((0.01643, 0.11283), abs=1e-5)


def test_the_auc_interval_is_as_wide_as_samples_scatter():
    random, labels = np.random.default_rng(0), np.arange(400) % 4 == 0
    samples = [random.normal(labels) for _ in range(300)]
    low, high = metrics.auc_interval(labels, samples[0])
    spread = np.std([metrics.roc_auc(labels, scores) for scores in samples])
    assert (high - low) / 2 == pytest.approx(1.96 * spread, rel=0.15)


def test_a_threshold_passes_exactly_its_share():
    clean = np.arange(1, 101) / 100
    threshold = fit_threshold(clean, 0.03)
    assert (threshold.score, threshold.measured, threshold.rate) == (0.97, 0.03, 0.03)
    assert fit_threshold(clean, 0.29).measured == 0.29


def test_few_rows_state_the_rate_they_support_and_get_a_margin():
    threshold = fit_threshold(np.linspace(0, 0.2, 20), 0.001, [0.1, 0.8, 0.9, math.nan])
    assert (threshold.score, threshold.rate, threshold.measured, threshold.recall) == (0.5, 0.05, 0, 0.5)
    assert clean_needed(0.001) == 1000


@given(SCORED_ROWS, st.floats(0.001, 0.99))
def test_no_threshold_passes_more_than_asked(rows, rate):
    labels, scores = np.array([(0, 2), *rows]).T
    clean = scores[labels == 0] / 5
    threshold = fit_threshold(clean, rate, scores[labels == 1] / 5)
    assert np.mean(clean > threshold.score) == threshold.measured <= rate + 1e-9


def test_the_floor_for_unknown_costs_few_right_answers():
    best = np.linspace(0.6, 1, 1001)
    scores = np.column_stack([best, 1 - best])
    assert unknown_floor(scores, np.zeros(1001, int)) == pytest.approx(0.604)
    assert unknown_floor(scores[-1:], np.zeros(1, int)) == 0.75
