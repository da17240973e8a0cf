import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from malsieve.learn import splits


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 8)), min_size=1, max_size=60))
def test_groups_stay_whole_and_every_class_is_fitted(rows):
    classes, groups = np.array(rows).T
    units = splits.units_of(groups, len(rows))
    folds = splits.folds(classes, units, None, 3, seed=0)
    held = splits.newest_sample(classes, units, None, np.ones(len(rows)), seed=0)
    assert set(folds) <= {0, 1, 2}
    assert set(classes[~held]) == set(classes)
    for group in set(groups) - {-1}:
        assert len(set(folds[groups == group])) == len(set(held[groups == group])) == 1


def test_folds_are_stretches_of_time_with_each_class_in_each():
    days = np.random.default_rng(0).permutation(90)
    folds = splits.folds(days % 2, np.arange(90), np.datetime64("2020-01-01") + days, 3, seed=0)
    assert folds.tolist() == (days // 30).tolist()


def test_only_some_of_the_newest_rows_are_held_out():
    rows = np.arange(1000)
    held = splits.newest_sample(
        rows % 2, rows, np.datetime64("2020-01-01") + rows, np.full(1000, 0.5), seed=0
    )
    assert rows[held].min() >= 800
    assert 70 < held.sum() < 130
