from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.learn.manifest import Threshold
from malsieve.learn.method import Lesson
from malsieve.learn.methods.trees import Trees
from malsieve.learn.model import Model
from malsieve.learn.odds import logit
from malsieve.learn.table import Table
from tests.small_models import arm_model, noisy_model, quiet_model

MACHINES = Table(
    40, numbers={"Machine": np.tile([0x14C, 0xAA64], 20).astype(float), "Magic": np.arange(40.0) // 20}
)


def test_a_correction_companions_and_attachments_survive_saving(tmp_path):
    model = noisy_model()
    offsets = logit(model.score(MACHINES)[:, 0])
    correction = Trees.fit(MACHINES, Lesson((np.arange(40) >= 20).astype(np.intp), offsets=offsets))
    replace(model, correction=correction, companions={"arm": arm_model()}, attachments={"a.json": b"1"}).save(
        tmp_path / "m"
    )
    loaded = Model.load(tmp_path / "m")
    assert loaded.flags(loaded.score(MACHINES)).tolist() == [False] * 20 + [True] * 20
    assert {feature: weight > 0 for feature, weight in loaded.explain(MACHINES)} == {
        "Machine": True,
        "Magic": False,
    }
    assert loaded.inputs == (["Machine", "Magic"], [])
    assert loaded.attachments == {"a.json": b"1"}
    assert loaded.companions["arm"].score(MACHINES)[:2, 0].round().tolist() == [0, 1]


@pytest.mark.parametrize(("alone", "flags"), [("strict", [0, 0, 0, 1, 0]), ("loose", [0, 1, 1, 1, 0])])
def test_only_scores_above_the_threshold_flag(alone, flags):
    assert quiet_model(alone=alone).flags(np.array([[0.6], [0.7], [0.9], [0.91], [np.nan]])).tolist() == flags


def test_a_low_or_absent_score_names_no_family():
    model = quiet_model(target="family", families=("a", "b"), unknown_below=(0.5, 0.9))
    scores = np.array([[0.8, 0.2], [0.2, 0.8], [0.05, 0.95], [np.nan, np.nan]])
    assert model.families(scores) == ["a", "unknown", "b", "unknown"]
    assert model.manifest.alarm is None


def test_saving_replaces_a_model_and_nothing_else(tmp_path):
    quiet_model().save(tmp_path / "m")
    quiet_model(strict=Threshold(0.7, 0.001)).save(tmp_path / "m")
    (tmp_path / "m" / "notes.txt").write_text("mine")
    with pytest.raises(MalsieveError, match=r"holds notes\.txt"):
        quiet_model().save(tmp_path / "m")
    assert Model.load(tmp_path / "m").manifest.strict.score == 0.7
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("linear.safetensors", lambda content: content[:-1] + b"\1", r"linear\.safetensors: .* checksum"),
        ("manifest.json", lambda content: content[:50], r"manifest\.json: it is damaged"),
        (
            "manifest.json",
            lambda content: content.replace(b'"format": 1', b'"format": 9'),
            "version 9 is unknown",
        ),
        ("manifest.json", lambda content: content.replace(b'"linear"', b'"pickle"'), "'pickle' is unknown"),
        ("manifest.json", lambda content: content.replace(b'"linear"', b'"trees"'), "weights cannot be read"),
        ("manifest.json", lambda content: content.replace(b'"encoder', b'"../encoder'), "it is damaged"),
    ],
)
def test_damage_names_the_file_and_the_fix(file, damage, message, tmp_path):
    quiet_model().save(tmp_path)
    (tmp_path / file).write_bytes(damage((tmp_path / file).read_bytes()))
    with pytest.raises(DamagedStore, match=message + r".*\. (Upgrade|Add or train)"):
        Model.load(tmp_path)


def test_an_empty_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quiet_model().save(Path())
    assert sorted(map(str, Path().iterdir())) == ["encoder.json", "linear.safetensors", "manifest.json"]


def test_another_programs_manifest_is_left_alone(tmp_path):
    (tmp_path / "manifest.json").write_text('{"manifest_version": 3}')
    with pytest.raises(MalsieveError, match=r"holds manifest\.json.*Use a new folder"):
        quiet_model().save(tmp_path)
