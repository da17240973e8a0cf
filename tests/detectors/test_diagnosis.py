import json

import pytest
from typer.testing import CliRunner

from malsieve.cli.commands.diagnose import app
from malsieve.core.errors import MalsieveError
from malsieve.detectors.diagnosis.diagnose import diagnose
from malsieve.detectors.diagnosis.table import symptom_table
from malsieve.learn.manifest import Manifest
from malsieve.store.models import SHIPPED

TABLE = symptom_table()


def test_the_shipped_network_was_trained_on_this_table():
    manifest = Manifest.read(SHIPPED / "diagnose")
    assert list(manifest.families) == list(TABLE.causes)
    assert set(manifest.columns.numbers) == set(TABLE.symptoms)
    assert {s for c in TABLE.causes.values() for s in c.usually + c.sometimes} == set(TABLE.symptoms)


@pytest.mark.parametrize("name", TABLE.causes)
def test_a_causes_own_symptoms_name_it(name):
    cause = TABLE.causes[name]
    for present in (cause.usually, cause.usually + cause.sometimes):
        diagnosis = diagnose({symptom: symptom in present for symptom in TABLE.symptoms})
        assert (diagnosis.cause, diagnosis.steps) == (name, cause.steps)


def test_one_wrong_answer_does_not_hide_ransomware():
    truth = {symptom: symptom in TABLE.causes["ransomware"].usually for symptom in TABLE.symptoms}
    assert {diagnose(truth | {s: not answer}).candidates[0].cause for s, answer in truth.items()} == {
        "ransomware"
    }


@pytest.mark.parametrize(
    "answers",
    [{}, {"ransom-note": True, "backups-gone": True}, {"slow": True, "pop-ups": False, "ransom-note": False}],
)
def test_too_little_names_no_cause_and_asks_for_more(answers):
    diagnosis = diagnose(answers)
    assert (diagnosis.cause, diagnosis.steps) == (None, TABLE.general_steps)
    assert diagnosis.ask_next
    assert not set(diagnosis.ask_next) & set(answers)


def test_it_asks_and_takes_the_end_of_input_for_not_knowing():
    result = CliRunner().invoke(app, ["--json"], input="Y\r\n yes\n\nn\n")
    best = json.loads(result.stdout)["candidates"][0]
    assert (best["cause"], best["symptoms"]) == ("ransomware", ["files-unreadable", "ransom-note"])


@pytest.mark.parametrize(
    ("arguments", "typed", "message"),
    [
        (["--yes", "slow", "--no", "slow"], "", "both --yes and --no"),
        (["--yes", "sneezing"], "", "no symptom 'sneezing'"),
        ([], "y\nperhaps\n", "'perhaps' is no answer for ransom-note"),
    ],
)
def test_bad_answers_are_named(arguments, typed, message):
    with pytest.raises(MalsieveError, match=message):
        CliRunner().invoke(app, arguments, input=typed, catch_exceptions=False)


def test_the_command_takes_symptoms_as_options(malsieve):
    printed = malsieve("diagnose", "--yes", "pop-ups, browser-changed", "--no", "ransom-note").stdout
    assert printed.startswith("Most likely: Adware")
