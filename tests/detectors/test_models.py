"""Which models run, and what their scores weigh."""

import subprocess
import sys
from dataclasses import replace

import pytest

from malsieve import Scanner
from malsieve.core.errors import MalsieveError
from malsieve.core.report import Level
from malsieve.detectors.layer import Missing, Settings
from malsieve.detectors.layers.models import model_layers, prepare
from malsieve.formats.sample import Sample
from malsieve.lab.models.installing import read_models
from malsieve.learn.manifest import Threshold
from malsieve.store.models import ModelStore
from tests.small_models import arm_model, noisy_model, quiet_model

UNREACHED = Threshold(0.999, 0.001)


def activate(home, name, model):
    ModelStore(home).use(ModelStore(home).add(name, model))


def layers(home, *models):
    return {layer.name: layer for layer in model_layers(Settings(home, models=tuple(map(str, models))))}


@pytest.fixture
def program(launchers):
    return Sample(launchers["t64-arm"].read_bytes())


def test_the_starter_flags_only_while_ember_is_absent(home):
    assert layers(home)["pe-starter"].flags_alone
    assert Missing("ember-pe") in list(prepare(Settings(home)))
    activate(home, "ember-pe", quiet_model())
    assert "pe-starter" not in layers(home)
    assert layers(home, "pe-starter")["pe-starter"].model.manifest.alarm is None
    missing = [layer.name for layer in prepare(Settings(home)) if isinstance(layer, Missing)]
    assert missing == ["ember-elf", "ember-pdf"]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (quiet_model(), []),
        (arm_model(), [("malware", Level.STRICT)]),
        (arm_model(strict=UNREACHED), [("malware", Level.LOOSE)]),
        (arm_model(strict=UNREACHED, alone="loose"), [("malware", Level.ALERT)]),
        (arm_model(alone="never"), [("malware", Level.LOOSE)]),
        (replace(arm_model(), companions={"a": noisy_model(finds="adware")}), [("adware", Level.ALERT)]),
        (replace(arm_model(), companions={"a": quiet_model(finds="adware")}), [("malware", Level.STRICT)]),
        (replace(quiet_model(), companions={"a": noisy_model(finds="adware")}), []),
        (arm_model(target="family", families=("arm",)), [("family:arm", Level.NOTE)]),
        (arm_model(target="family", families=("arm",), unknown_below=(1,)), [("family:unknown", Level.NOTE)]),
    ],
)
def test_levels(home, program, model, expected):
    activate(home, "mine", model)
    assert [(item.name, item.level) for item in layers(home)["mine"].inspect(program).evidence] == expected


def test_a_folder_never_displaces_the_live_model_of_its_name(home, tmp_path):
    activate(home, "mine", quiet_model(notes=("calibrated on my files",)))
    noisy_model().save(tmp_path / "mine")
    found = layers(home, "mine", tmp_path / "mine", tmp_path / "mine")
    assert found["mine"].version == "1+calibrated"
    assert [name for name in found if name.endswith("mine")] == ["mine", str(tmp_path / "mine")]


def test_a_model_of_tables_is_refused_by_name_and_otherwise_left_out(home):
    activate(home, "mine", quiet_model(feature_set=None))
    assert "mine" not in layers(home)
    with pytest.raises(MalsieveError, match="mine cannot judge files"):
        layers(home, "mine")


def test_a_scan_gives_reasons_in_words_and_keeps_a_model_to_its_types(home, launchers):
    activate(home, "mine", arm_model())
    activate(home, "for-elf", noisy_model(types=("elf",)))
    with Scanner(jobs=1) as scanner:
        flagged, passed, text = map(scanner.scan, (launchers["t64-arm"], launchers["t64"], b"words"))
    assert (flagged.verdict, passed.verdict, text.verdict, text.score) == (
        "suspicious",
        "clean",
        "clean",
        None,
    )
    assert [item.detail for item in flagged.evidence if item.weight] == ["the processor (Machine) is ARM64"]
    assert "for-elf" not in flagged.layers
    assert "mine" not in text.layers


def test_preparing_imports_no_numpy_and_scoring_no_lightgbm(launchers):
    script = f"""
import sys, pathlib
from malsieve.detectors.layer import Settings
from malsieve.detectors.layers.models import model_layers
from malsieve.formats.sample import Sample
starter = {{layer.name: layer for layer in model_layers(Settings(pathlib.Path("nowhere")))}}["pe-starter"]
assert "numpy" not in sys.modules
assert 0 < starter.inspect(Sample(open({str(launchers["t32"])!r}, "rb").read())).score < 1
assert not {{"lightgbm", "sklearn", "pandas", "scipy.sparse"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_ember2024_flags_the_packed_test_programs(home, reference_data, clamav_testfiles):
    import pyarrow.parquet

    golden = pyarrow.parquet.read_table(reference_data / "ember-golden.parquet", columns=["name", "score"])
    high = {row["name"].rpartition("__")[2] for row in golden.to_pylist() if row["score"] > 0.939}
    programs = [path for path in clamav_testfiles.iterdir() if path.name in high]
    for name, model in read_models(str(reference_data / "ember2024-models" / "EMBER2024_PE.model")):
        activate(home, name, model)
    with Scanner(jobs=1) as scanner:
        reports = list(scanner.scan_all(programs))
    assert [report.verdict.is_flagged for report in reports] == [True] * 11
    assert all(sum(item.weight is not None for item in report.evidence) >= 3 for report in reports)


def test_a_score_is_told_apart_from_its_threshold(home, program):
    activate(home, "mine", arm_model(strict=Threshold(0.99329, 0.001)))
    (evidence,) = layers(home)["mine"].inspect(program).evidence
    assert evidence.detail.startswith("score 0.99331, above its strict threshold of 0.99329")
