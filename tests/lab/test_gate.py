"""The gate and calibration, on real programs."""

import hashlib
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.lab.checks import record_of
from malsieve.lab.data.dataset import Dataset
from malsieve.lab.models import gate
from malsieve.lab.models.calibration import calibrate
from malsieve.lab.models.clean_collection import forget_clean, remember_clean, remember_in_set
from malsieve.learn.manifest import Threshold
from malsieve.learn.table import Table
from malsieve.store.clean_files import CleanFiles
from malsieve.store.labels import Labels
from malsieve.store.models import ModelStore
from tests.small_models import arm_model, machine_model, noisy_model, quiet_model


@pytest.fixture(scope="module")
def collection(launchers, tmp_path_factory):
    """Six programs, two of them for ARM, and a text file. The files themselves are gone."""
    home, files = tmp_path_factory.mktemp("collection"), tmp_path_factory.mktemp("files")
    for path in launchers.values():
        shutil.copy(path, files)
    (files / "readme.txt").write_text("hello")
    remember_clean(home, [files], jobs=1)
    shutil.rmtree(files)
    return home


@pytest.fixture
def store(collection, home):
    shutil.copytree(collection, home, dirs_exist_ok=True)
    return ModelStore(home)


def test_new_alarms_are_named_and_refused_unless_forced(store, home):
    assert gate.go_live(home, store.add("mine", quiet_model())).checked == 6
    noisy = store.add("mine", arm_model())
    with pytest.raises(gate.Refused, match=r"on 2 of 6 .*t64-arm\.exe, .*w64-arm\.exe\. .*mine@2 --force"):
        gate.go_live(home, noisy)
    assert str(store.find("mine")) == "mine@1"
    gate.go_live(home, noisy, force=True)
    assert str(store.find("mine")) == "mine@2"


def test_the_live_models_alarms_and_the_stated_rate_are_allowed_for(store, home):
    assert gate.try_model(home, "mine", arm_model(strict=Threshold(0.9, rate=1 / 3))).passed
    assert not gate.try_model(home, "mine", arm_model(strict=Threshold(0.9, rate=0.3))).passed
    store.use(store.add("mine", arm_model()))
    assert gate.try_model(home, "mine", machine_model(0x9001)).passed
    assert len(gate.try_model(home, "mine", noisy_model()).new_alarms) == 4


def test_forgotten_and_condemned_files_do_not_count(store, home, launchers):
    first, second = (
        hashlib.sha256(launchers[name].read_bytes()).hexdigest() for name in ("t64-arm", "w64-arm")
    )
    forget_clean(home, [first])
    Labels(home).set([(second, "malicious", "")])
    assert gate.try_model(home, "mine", arm_model()) == gate.Trial(checked=4, new_alarms=[], unchecked=[])


def test_a_new_feature_set_is_read_from_the_files_that_are_unchanged(home, launchers, tmp_path):
    kept, changed, gone = (shutil.copy(launchers[name], tmp_path) for name in ("t32", "t64", "w32"))
    remember_in_set(home, [tmp_path], "ember", jobs=1)
    shutil.copy(launchers["w64"], changed)
    Path(gone).unlink()
    trial = gate.try_model(home, "mine", noisy_model())
    assert (trial.new_alarms, trial.unchecked) == ([kept], [changed, gone])
    assert f"could not be checked, as they have moved or changed: {changed}, {gone}" in str(trial)


@pytest.mark.parametrize("kind", [{}, {"alone": "never"}, {"target": "family", "families": ("a",)}])
def test_a_model_of_another_feature_version_never_goes_live(store, home, kind):
    with pytest.raises(MalsieveError, match="trained on version 9 of the feature set 'pe-header'"):
        gate.go_live(home, store.add("mine", quiet_model(feature_version=9, **kind)), force=True)


def test_calibration_passes_the_stated_share_and_keeps_the_files(home, launchers):
    result = calibrate(home, "mine", quiet_model(), launchers.values(), 0.34, jobs=1)
    strict = result.model.manifest.strict
    assert (strict.rate, strict.clean, strict.measured) == (0.34, 6, 0)
    assert result.model.manifest.loose.score == strict.score == pytest.approx(0.0067, abs=1e-4)
    assert len(CleanFiles(home).files()) == 6


def test_too_few_files_raise_a_threshold_and_never_lower_one(home, launchers, caplog):
    raised = calibrate(home, "mine", arm_model(), launchers.values(), 0.001, jobs=1, keep=False).changes[
        "strict"
    ]
    assert (len(raised.flagged_before), raised.flagged_after) == (2, [])
    assert "6 clean files are too few to support a rate of 0.1%, which takes 1,000" in caplog.text
    kept = calibrate(home, "mine", quiet_model(), launchers.values(), 0.001, jobs=1, keep=False).changes[
        "strict"
    ]
    assert kept.after == kept.before
    assert CleanFiles(home).files() == []


def test_a_models_own_training_files_never_lower_its_threshold(home, launchers, caplog):
    hashes = np.array([hashlib.sha256(path.read_bytes()).hexdigest() for path in launchers.values()], object)
    record = record_of(Dataset(Table(4), np.zeros(4, np.int8), sha256=hashes[:4]))
    model = replace(quiet_model(), attachments=record)
    result = calibrate(home, "mine", model, launchers.values(), 0.34, jobs=1)
    assert result.model.manifest.strict == model.manifest.strict
    assert "mine was trained on 4 of these files" in caplog.text
