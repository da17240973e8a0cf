"""Our evaluator against LightGBM's own."""

from dataclasses import replace

import lightgbm
import numpy as np
import pyarrow.parquet
import pytest

from malsieve.learn.boosting.forest import CATEGORY, NUMBER, ZERO_IS_MISSING, Forest
from malsieve.learn.boosting.lightgbm_text import compile_forest
from malsieve.learn.encoder import Encoder
from malsieve.learn.table import Table
from malsieve.store.ember2024 import RELEASES

AWKWARD = [np.nan, 0, -0.0, 1e-35, -1e-35, 1e-40, np.inf, -np.inf, -0.5, -1, 0.5, 31, 32, 69.9, 70, 1e9]


def matrix_of(rows):
    return Encoder(rows.shape[1]).encode(Table(len(rows), rows))


def grown(classes=2, **settings):
    """Column 0 has gaps, column 1 zeros, and column 2 is a category."""
    random = np.random.default_rng(0)
    rows = random.normal(size=(2000, 4)).astype(np.float32)
    rows[::7, 0], rows[::3, 1], rows[:, 2] = np.nan, 0, random.integers(70, size=2000)
    signal = np.nan_to_num(rows[:, 0], nan=2) + rows[:, 1] + (rows[:, 2] % 3 == 0) + rows[:, 3]
    labels = np.digitize(signal, np.arange(classes - 1))
    objective = {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
    settings |= objective | {"verbosity": -1, "num_threads": 1, "min_data_per_group": 5}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, labels, categorical_feature=[2]), 12)
    awkward = random.choice(np.array(AWKWARD, np.float32), rows.shape)
    return booster, np.where(random.random(rows.shape) < 0.4, awkward, rows)


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({}, {NUMBER, CATEGORY}),
        ({"zero_as_missing": True}, {ZERO_IS_MISSING, CATEGORY}),
        ({"use_missing": False}, {NUMBER, CATEGORY}),
        ({"classes": 3}, {NUMBER, CATEGORY}),
        ({"min_gain_to_split": 1e9}, set()),
    ],
)
def test_margins_equal_lightgbms(settings, kinds):
    booster, rows = grown(**settings)
    forest = compile_forest(booster.model_to_string())
    assert set(forest.kind[forest.splits]) == kinds
    expected = booster.predict(rows, raw_score=True).reshape(len(rows), -1)
    np.testing.assert_allclose(forest.margins(matrix_of(rows)), expected, atol=1e-12)


def test_attributions_add_up_to_the_margin():
    booster, rows = grown()
    forest = compile_forest(booster.model_to_string())
    for row in rows[:20, None]:
        *_, expected_value = booster.predict(row, pred_contrib=True)[0]
        margin = booster.predict(row, raw_score=True)[0]
        assert forest.attributions(matrix_of(row)).sum() == pytest.approx(margin - expected_value)


@pytest.mark.parametrize(
    ("array", "value"),
    [
        *[("children", 0), ("children", 10**6), ("column", 4), ("roots", 10**6), ("kind", 9)],
        *[("missing_side", 2), ("threshold", 1e6), ("category_starts", 10**6), ("value", np.nan)],
    ],
)
def test_trees_that_loop_or_point_outside_are_refused(array, value, tmp_path):
    forest = compile_forest(grown()[0].model_to_string())
    replace(forest, **{array: np.full_like(getattr(forest, array), value)}).save(tmp_path / "trees")
    with pytest.raises(ValueError, match="point outside"):
        Forest.load(tmp_path / "trees", 4)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_ember2024_scores_equal_the_references(release, reference_data):
    golden = pyarrow.parquet.read_table(
        reference_data / "ember-golden.parquet", filters=[("type", "=", release.type)]
    )
    vectors = np.array(golden["vector"].to_pylist(), np.float32)
    model = release.read(reference_data / "ember2024-models" / release.file_name)
    assert model.score(Table(len(vectors), vectors))[:, 0] == pytest.approx(
        golden["score"].to_numpy(), abs=1e-6
    )
