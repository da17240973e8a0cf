import csv
import hashlib
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.detectors.android_message import compose
from malsieve.features.sets import FEATURE_SETS
from malsieve.lab.live.adapt import Errors, adapt
from malsieve.lab.live.answers import label, label_hashes, read_answers
from malsieve.lab.live.review import review
from malsieve.lab.training.plan import Plan
from malsieve.lab.training.train import train
from malsieve.learn.odds import logit
from malsieve.learn.table import Table
from malsieve.store.clean_files import CleanFile, CleanFiles
from malsieve.store.labels import Labels
from malsieve.store.models import ModelStore
from malsieve.store.sightings import Sighting, Sightings, now
from tests.drifting import app, apps, history

VERSION = FEATURE_SETS["android"].version


@pytest.fixture(scope="module")
def trained():
    model = train(history(2, 200), Plan("linear"))
    return model.with_manifest(feature_set="android", feature_version=VERSION, types=("apk",))


@pytest.fixture
def store(home, trained):
    store = ModelStore(home)
    store.use(store.add("mine", trained))
    return store


def sha256_of(name):
    return hashlib.sha256(name.encode()).hexdigest()


def record(home, name, features):
    Sightings(home).add(Sighting(sha256_of(name), "apk", name, now()), "android", VERSION, features)
    return sha256_of(name)


def see(home, kind, count, seed=1):
    random = np.random.default_rng([seed, len(kind)])
    return [record(home, f"{kind}-{seed}-{number}", app(kind, random)) for number in range(count)]


def flagged_share(store, kind):
    model = store.named("mine").load()
    return model.flags(model.score(apps([kind] * 30, 77))).mean()


def test_the_alarm_and_the_queue_follow_the_drift(home, store):
    see(home, "clean", 40)
    assert not review(home).alarm
    see(home, "fresh!", 25)
    result = review(home, 10)
    assert (result.recorded, result.alarm, result.drift[0].history[-1].alarm) == (65, True, True)
    assert [item.path[:5] for item in result.queue] == ["fresh"] * 10
    assert "unlike the files it knows" in result.queue[0].reason


def test_files_too_few_for_an_alarm_do_not_pass_as_no_drift(home, store):
    see(home, "fresh!", 19)
    assert review(home).drift[0].unsure_share is None


def test_a_model_without_calibration_is_compared_with_its_first_files(home, trained, store):
    store.use(store.add("mine", replace(trained, attachments={})))
    see(home, "clean", 20)
    assert review(home).drift[0].usual_share is None
    see(home, "clean", 70, seed=2)
    assert not review(home).alarm
    see(home, "new", 40)
    (drift,) = review(home).drift
    assert drift.alarm
    assert drift.shift.appeared[0].feature.startswith("api:new")


def test_the_queue_leaves_out_near_duplicates_and_what_is_answered(home, store):
    common = [f"api:x{number}" for number in range(30)]
    twins = [record(home, f"twin{n}", Features(tokens=[*common, f"api:own{n}"])) for n in range(3)]
    (other,) = see(home, "clean", 1)
    assert [(item.sha256 in twins, item.alike) for item in review(home).queue] == [(True, 2), (False, 0)]
    label_hashes(home, {twins[1]: "malicious"})
    assert [item.sha256 for item in review(home).queue] == [other]


def teach(home, answer, hashes):
    label_hashes(home, dict.fromkeys(hashes, answer))


def test_adapt_learns_a_new_kind_and_rollback_forgets_it(home, store):
    teach(home, "malicious", see(home, "variant", 24)[:8])
    teach(home, "clean", see(home, "clean", 4))
    before = flagged_share(store, "variant")
    assert [each.outcome for each in adapt(home, dry_run=True)] == ["passed"]
    (result,) = adapt(home)
    assert (result.outcome, result.version, result.after) == ("live", "mine@2", Errors(0, 0))
    assert [flagged_share(store, kind) for kind in ("variant", "old", "clean")] == [1, 1, 0]
    assert not review(home).alarm
    assert [each.outcome for each in adapt(home)] == ["waiting"]
    store.rollback()
    assert flagged_share(store, "variant") == before < 1


def test_adapt_says_what_changes_for_files_with_no_label(home, store):
    teach(home, "malicious", see(home, "variant", 24)[:8])
    teach(home, "clean", see(home, "clean", 14)[:4])
    (result,) = adapt(home)
    assert "Among 26 recorded files with no label, it newly flags 16 and stops flagging 0" in result.detail


def test_a_few_labels_of_each_class_leave_strangers_alone(home, store):
    teach(home, "malicious", see(home, "poser", 20))
    teach(home, "clean", see(home, "clean", 8))
    adapt(home)
    correction = store.named("mine").load().correction
    assert np.abs(logit(correction.score(apps(["clean", "stranger"] * 20, 5)))).mean() < 0.1


def test_labels_of_one_family_reach_its_other_members(home, store):
    see(home, "clean", 10)
    teach(home, "malicious", see(home, "variant", 4))
    adapt(home)
    sibling = Features(tokens=[*app("variant", np.random.default_rng(5)).tokens, "api:one", "api:more"])
    model = store.named("mine").load()
    assert model.flags(model.score(Table.of([sibling])))[0]
    assert flagged_share(store, "clean") == 0


def test_an_adapted_android_model_says_why_it_takes_no_message(home, store, monkeypatch):
    monkeypatch.setenv("MALSIEVE_HOME", str(home))
    teach(home, "malicious", see(home, "poser", 8))
    assert "scan those with --model mine@1" in adapt(home)[0].detail
    features = app("clean", np.random.default_rng(0))
    with pytest.raises(MalsieveError, match="mine@2 has been adapted"):
        compose(features, "mine")
    assert compose(features, "mine@1").startswith(b"MSVA")


def test_labels_that_contradict_each_other_are_refused(home, store):
    random = np.random.default_rng(3)
    for pair in range(3):
        features = app("clean", random)
        label_hashes(
            home, {record(home, f"{pair}{answer}", features): answer for answer in ("clean", "malicious")}
        )
    (result,) = adapt(home)
    assert (result.outcome, store.named("mine").number) == ("refused", 1)
    assert result.after.total > result.before.total


def test_a_candidate_that_flags_known_clean_files_is_refused_unless_forced(home, store):
    known = CleanFile("0" * 64, "apk", "ours.apk")
    CleanFiles(home).add("android", VERSION, [(known, app("clean", np.random.default_rng(8)))])
    teach(home, "malicious", see(home, "clean", 30))
    (result,) = adapt(home)
    assert (result.outcome, len(store.versions())) == ("refused", 1)
    assert "ours.apk" in result.detail
    assert adapt(home, force=True)[0].version == "mine@2"


def test_a_model_named_by_folder_is_adapted_in_the_store(home, trained, tmp_path):
    trained.save(tmp_path / "mine")
    Sightings(home).watch(str(tmp_path / "mine"))
    teach(home, "malicious", see(home, "new", 8))
    assert adapt(home)[0].version == "mine@2"
    ModelStore(home).rollback()
    assert ModelStore(home).named("mine").load().correction is None


def test_adapt_without_labels_says_what_to_do(home, store):
    with pytest.raises(MalsieveError, match="scan --learn"):
        adapt(home)


def test_the_record_keeps_to_its_size_and_spares_labelled_files(home, monkeypatch):
    monkeypatch.setenv("MALSIEVE_LEARN_MIB", "1")
    random = np.random.default_rng(0)
    teach(home, "clean", [sha256_of("1")])
    for number in range(30):
        record(home, str(number), Features(vector=random.random(25_000, np.float32)))
    kept = [int(each.path) for each in Sightings(home).of_set("android", VERSION)]
    assert kept == [1, *range(31 - len(kept), 30)]
    assert (home / "sightings.db").stat().st_size < 1.15 * 2**20


@pytest.mark.parametrize(
    "text",
    [
        "sha256,label\n{a},malicious\n{b},0\n{c},\n",
        "\ufeffOur answers\r\n\r\nLabel;Hash\r\nMalicious;{A}\r\n;\r\nCLEAN; {b} \r\n",
    ],
)
def test_a_sheet_as_people_save_it(tmp_path, text):
    a, b, c = map(sha256_of, "abc")
    (tmp_path / "s.csv").write_text(text.format(a=a, A=a.upper(), b=b, c=c), encoding="utf-8")
    assert read_answers(tmp_path / "s.csv") == [(a, "malicious"), (b, "clean")]


def test_a_contradiction_or_a_bad_hash_stores_nothing(home):
    a, b = map(sha256_of, "ab")
    with pytest.raises(MalsieveError, match="both clean and malicious"):
        label(home, [(b, "clean"), (a, "clean"), (a.upper(), "malicious")])
    with pytest.raises(MalsieveError, match="not a SHA-256"):
        label_hashes(home, {a: "clean", "../x": "clean"})
    assert Labels(home).all() == []


LABELLER = """
import itertools, pathlib, sys
from malsieve.store.labels import Labels
for number in itertools.count():
    Labels(pathlib.Path(sys.argv[1])).set((f"{number:063x}{part}", "clean", "") for part in range(10))
    print(number, flush=True)
"""


def test_labels_survive_a_kill_among_concurrent_recorders(home):
    with subprocess.Popen([sys.executable, "-c", LABELLER, home], stdout=subprocess.PIPE) as labeller:
        with ThreadPoolExecutor(3) as recorders:
            seen = list(recorders.map(lambda seed: see(home, "clean", 10, seed), range(3)))
        acknowledged = [labeller.stdout.readline() for _ in range(5)]
        labeller.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        acknowledged += labeller.stdout.readlines()
    assert len(Labels(home).all()) in (10 * len(acknowledged), 10 * len(acknowledged) + 10)
    assert set(Sightings(home).paths()) == set().union(*seen)


def test_the_loop_on_real_files_with_a_shipped_model(home, malsieve, launchers, tmp_path):
    inbox, marker = tmp_path / "inbox", b"a marker that is no feature"
    inbox.mkdir()
    for number in range(6):
        (inbox / f"={number}.exe").write_bytes(launchers["t32"].read_bytes() + marker + bytes([number]))

    def scan(*arguments, exit_code=0):
        lines = malsieve("scan", "--json", *arguments, cwd=inbox, exit_code=exit_code).stdout.splitlines()
        return [json.loads(line) for line in lines]

    assert all(
        report["credibility"] is not None for report in scan("--learn", *(f"={n}.exe" for n in range(4)))
    )
    assert marker not in (home / "sightings.db").read_bytes()
    (item,) = json.loads(malsieve("review", "--json", "--csv", tmp_path / "s.csv").stdout)["queue"]
    with (tmp_path / "s.csv").open(encoding="utf-8-sig") as sheet:
        assert [row["path"] for row in csv.DictReader(sheet)] == [f"'{item['path']}"]
    assert (item["model"], item["alike"]) == ("pe-starter", 3)

    malsieve("label", *(inbox / f"={number}.exe" for number in range(5)), "malicious")
    (result,) = json.loads(malsieve("adapt", "--json").stdout)["models"]
    assert (result["outcome"], result["labels"]) == ("live", 5)
    labelled, sibling = scan("=0.exe", "=5.exe", exit_code=1)
    assert (labelled["verdict"], sibling["verdict"]) == ("malicious", "suspicious")
    assert sibling["layers"]["pe-starter"] == "1+adapted"
    ModelStore(home).rollback()
    assert ModelStore(home).live()["pe-starter"].is_shipped
