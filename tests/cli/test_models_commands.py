"""`models` and `calibrate`, as a user meets them."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from malsieve.cli.main import app
from malsieve.core.errors import MalsieveError
from malsieve.learn.model import Model
from tests.small_models import arm_model, quiet_model


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def live_versions():
    listed = json.loads(run("models", "list", "--json").stdout)
    return [row["model"] for row in listed if row["live"] and row["name"] == "mine"]


def test_a_model_from_folder_to_another_machine(tmp_path, launchers, monkeypatch):
    clean = tmp_path / "clean"
    clean.mkdir()
    shutil.copy(launchers["t64-arm"], clean)
    arm_model().save(tmp_path / "mine")
    assert run("models", "add", tmp_path / "mine").stdout == "mine@1 is in use.\n"

    shown = run("calibrate", "mine", "--clean", clean, "--fpr", "1%").stdout
    assert f"No longer flagged: {clean / 't64-arm.exe'}" in shown
    assert live_versions() == ["mine@2"]
    with pytest.raises(MalsieveError, match=r"mine@1 was refused.*t64-arm\.exe"):
        run("models", "use", "mine@1")
    assert run("models", "rollback").stdout == "mine@1 is in use.\n"

    run("models", "export", "mine@2", "-o", tmp_path / "export")
    monkeypatch.setenv("MALSIEVE_HOME", str(tmp_path / "other"))
    run("models", "add", tmp_path / "export", "--no-use")
    assert live_versions() == []
    added = json.loads(run("models", "use", "mine", "--json").stdout)
    assert (added["live"], added["strict"]["clean"]) == (True, 1)
    assert run("models", "use", "mine", "--off").stdout == "No version of mine is in use.\n"


def test_calibrating_a_folder_changes_it_in_place(tmp_path, launchers):
    arm_model().save(tmp_path / "mine")
    shown = json.loads(run("calibrate", tmp_path / "mine", "--clean", launchers["t64-arm"], "--json").stdout)
    assert Model.load(tmp_path / "mine").manifest.strict.score == shown["strict"]["after"]["score"] > 0.99


def test_list_shows_damage(tmp_path):
    quiet_model().save(tmp_path / "mine")
    folder = json.loads(run("models", "add", tmp_path / "mine", "--json").stdout)["folder"]
    shutil.rmtree(folder)
    (line,) = (line for line in run("models", "list").stdout.splitlines() if line.startswith("mine@1"))
    assert line.split()[1] == "damaged"


@pytest.mark.parametrize("rate", ["0", "1", "5", "nan", "low"])
def test_a_rate_must_be_one(rate, tmp_path):
    result = run("calibrate", "pe-starter", "--clean", tmp_path, "--fpr", rate)
    assert (result.exit_code, "is not a rate" in result.output) == (2, True)


@pytest.mark.parametrize(
    "command", ["train data -o", "evaluate pe-starter data --scores", "models export pe-starter -o"]
)
def test_an_output_cannot_be_a_url(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(*command.split(), "s3://bucket/out")
    assert (result.exit_code, "local path" in result.output, list(tmp_path.glob("s3*"))) == (2, True, [])
