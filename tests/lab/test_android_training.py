from dataclasses import replace

import numpy as np
import pytest

from malsieve.core.features import Features
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.training.android_tuning import TREE_OPTIONS, forward_weights, train_tuned
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.lab.training.unwanted import with_unwanted
from malsieve.learn.table import Table


def table(*tokens):
    return Table.of([Features(tokens=[f"permission:{token}"]) for token in tokens])


def test_old_and_repeated_rows_count_less():
    dates = np.datetime64("2017-12-01") - np.array([0, 270, 0, 0, 0, 0])
    data = Dataset(table(*"abcccc"), np.zeros(6, np.int8), dates=dates)
    weights = forward_weights(data)
    assert weights / weights[0] == pytest.approx([1, 0.5, 0.5, 0.5, 0.5, 0.5])
    assert forward_weights(replace(data, dates=None)) is None


def test_the_unwanted_judgement_is_learnt_from_families():
    families = np.array(["", "Airpush", "fakeinst"] * 100, object)
    labels = np.array([0, 1, 1] * 100, np.int8)
    data = Dataset(table(*["none", "ads", "sms"] * 100), labels, families, feature_set="android")
    model = train(data, plan := Plan(options={"trees": "10"}))
    judgement = with_unwanted(model, data, plan).companions["unwanted"]
    assert judgement.flags(judgement.score(table("ads", "sms"))).tolist() == [True, False]
    assert with_unwanted(model, replace(data, families=None), plan) is model


def test_a_weak_unwanted_judgement_is_not_reported_as_missed_malware(caplog):
    families = np.array(["", "airpush", "fakeinst"] * 100, object)
    labels = np.array([0, 1, 1] * 100, np.int8)
    data = Dataset(table(*["none", "sms", "sms"] * 100), labels, families, feature_set="android")
    model = with_unwanted(train(data, plan := Plan(options={"trees": "10"})), data, plan)
    assert model.companions["unwanted"].manifest.strict.recall == 0
    assert "held-out malware" not in caplog.text


def test_large_dated_android_data_gets_the_tuning_under_the_users_own_options():
    size = 10_000
    dates = np.datetime64("2017-12-01") - np.arange(size) // 10
    labels = np.array([0, 1] * (size // 2), np.int8)
    data = Dataset(table(*"ab" * (size // 2)), labels, dates=dates, feature_set="android")
    plan = Plan(options={"trees": "2"})
    assert train_tuned(data, plan).manifest.data.options == TREE_OPTIONS | plan.options
    assert train_tuned(replace(data, dates=None), plan).manifest.data.options == plan.options
