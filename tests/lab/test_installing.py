"""Fetching models, from a loopback stand-in for the hub."""

import hashlib
import os
import socket
import threading
from dataclasses import replace

import lightgbm
import numpy as np
import pytest

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.features.sets import FEATURE_SETS
from malsieve.lab.models import ember_updates, installing
from malsieve.learn.encoder import Encoder
from malsieve.learn.methods.bayes import Bayes
from malsieve.store import ember2024
from malsieve.store.exports import write_export
from malsieve.store.models import ModelStore
from tests.small_models import quiet_model, serving

NEEDED = {"ember-pe", "ember-elf", "ember-pdf"}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """The folder that it serves, with small models pinned in place of the real ones, and its requests."""
    rows = np.arange(100.0)[:, None]
    booster = lightgbm.train(
        {"objective": "binary", "verbosity": -1}, lightgbm.Dataset(rows, rows[:, 0] > 50), 2
    )
    content = booster.model_to_string().encode()
    releases = [
        ember2024.Release(r.type, len(content), hashlib.sha256(content).hexdigest())
        for r in ember2024.RELEASES
    ]
    folder = tmp_path / ember2024.REPOSITORY / "resolve" / "main"
    folder.mkdir(parents=True)
    for release in releases:
        (folder / release.file_name).write_bytes(content)
    for module in (ember2024, ember_updates, installing):
        monkeypatch.setattr(module, "RELEASES", releases)
    with serving(tmp_path) as (url, asked):
        monkeypatch.setenv("HF_ENDPOINT", url)
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.delenv("MALSIEVE_OFFLINE")
        yield folder, asked


def first_scan(home, progress=lambda *_: None):
    if ember_updates.ember_is_due(home):
        ember_updates.fetch_ember_for_scan(home, progress)
    return NEEDED & ModelStore(home).live().keys()


def test_the_first_scan_fetches_them_once_with_progress(hub, home):
    stages = set()
    assert first_scan(home, lambda stage, done, total: stages.add(stage)) == NEEDED
    assert "Fetching EMBER2024_PE.model (kB)" in stages
    assert ModelStore(home).find("ember-pe").manifest.feature_version == FEATURE_SETS["ember"].version
    ModelStore(home).turn_off("ember-pdf")
    assert first_scan(home) == NEEDED - {"ember-pdf"}
    assert len(hub[1]) == 3


def test_offline_forbids_every_download(hub, home, monkeypatch):
    monkeypatch.setenv("MALSIEVE_OFFLINE", "1")
    assert first_scan(home) == set()
    with pytest.raises(MalsieveError, match="MALSIEVE_OFFLINE"):
        list(ember_updates.fetch_ember(home))
    with pytest.raises(MalsieveError, match="MALSIEVE_OFFLINE"):
        installing.read_models(os.environ["HF_ENDPOINT"])
    assert hub[1] == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "does not match the checksum"),
        (lambda file: file.write_bytes(file.read_bytes() * 2), "larger than it can be"),
        (lambda file: file.unlink(), "File not found"),
    ],
)
def test_a_failure_is_one_line_and_no_new_try_for_a_day(hub, home, caplog, spoil, message):
    file = hub[0] / "EMBER2024_ELF.model"
    content = file.read_bytes()
    spoil(file)
    assert first_scan(home) == {"ember-pe"}
    file.write_bytes(content)
    assert first_scan(home) == {"ember-pe"}
    (warning,) = caplog.messages
    assert message in warning
    (stamp,) = (home / "cache").iterdir()
    os.utime(stamp, (0, stamp.stat().st_mtime - ember_updates.RETRY_AFTER - 1))
    assert first_scan(home) == NEEDED


def test_it_gives_up_where_the_name_look_up_hangs(hub, home, caplog, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: over.wait() and [])
    monkeypatch.setattr(ember_updates, "FIRST_ANSWER", 0.05)
    assert first_scan(home) == set()
    over.set()
    assert "no answer in 0.05 s" in caplog.text


def test_update_mends_damage_and_leaves_a_calibrated_version_live(hub, home):
    store = ModelStore(home)
    first_scan(home)
    store.use(store.add("ember-pe", store.find("ember-pe").load().with_manifest(notes=("calibrated",))))
    (store.find("ember-elf").folder / "trees.safetensors").write_bytes(b"")
    assert list(map(str, ember_updates.fetch_ember(home))) == ["ember-elf@1"]
    assert store.find("ember-elf").is_intact


def test_published_files_come_from_a_folder_only_if_they_match_their_pins(hub):
    assert {name for name, _ in installing.read_models(str(hub[0]))} == NEEDED | {"ember-apk"}
    (hub[0] / "EMBER2024_PDF.model").write_bytes(b"version https://git-lfs.github.com/spec/v1")
    with pytest.raises(MalsieveError, match=r"EMBER2024_PDF\.model does not match .* Fetch it again"):
        installing.read_models(str(hub[0]))


def test_an_export_comes_from_a_url_whose_secrets_are_never_shown(hub, home, tmp_path):
    write_export(ModelStore(home).add("mine", quiet_model()), tmp_path / "mine.malsieve")
    url = os.environ["HF_ENDPOINT"]
    ((name, model),) = installing.read_models(f"{url}/mine.malsieve?token=secret")
    assert (name, model.manifest.method) == ("mine", "linear")
    for wrong in (f"{url}/absent?token=secret", f"{url}/a b?token=secret", url.replace("//", "//me:secret@")):
        with pytest.raises(MalsieveError, match="Could not fetch") as raised:
            installing.read_models(wrong)
        assert "secret" not in str(raised.value)


def test_published_files_and_exports_open_without_being_stored(hub, home, tmp_path):
    write_export(ModelStore(tmp_path / "other").add("mine", quiet_model()), tmp_path / "export")
    sources = hub[0], hub[0] / "EMBER2024_ELF.model", tmp_path / "export", "pe-starter"
    names = [installing.open_model(home, str(source))[0] for source in sources]
    assert names == ["ember-pe", "ember-elf", "mine", "pe-starter"]
    assert ModelStore(home).versions() == []


@pytest.mark.parametrize(
    "model",
    [
        quiet_model(target="family", families=("a", "b")),
        replace(quiet_model(), attachments={"conformal.safetensors": b"?"}),
        replace(quiet_model(), companions={"a": quiet_model(target="family", families=("a", "b"))}),
        replace(
            quiet_model(method="bayes"),
            method=Bayes(
                Encoder(sequence=tuple((str(word),) for word in range(3000))),
                np.zeros((7, 0), np.float32),
                np.zeros((3000, 1)),
                np.zeros(1),
            ),
        ),
    ],
)
def test_an_export_with_sound_checksums_and_unsound_parts_is_refused(model, home, tmp_path):
    write_export(ModelStore(home).add("mine", model), tmp_path / "export")
    with pytest.raises(DamagedStore, match=r"export.*cannot"):
        installing.read_models(str(tmp_path / "export"))
