import errno
import hashlib
import json
import os
import shutil
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from malsieve.core.errors import DamagedStore, MalsieveError
from malsieve.features.sets import FEATURE_SETS
from malsieve.store import exports
from malsieve.store.models import ModelStore, shipped_models
from tests.small_models import arm_model, machine_model, noisy_model, quiet_model


@pytest.fixture
def store(home):
    """With `mine@1` live."""
    store = ModelStore(home)
    store.use(store.add("mine", quiet_model()))
    return store


def test_versions_switch_and_roll_back(store):
    second = store.add("mine", arm_model())
    assert str(store.find("mine")) == "mine@1"
    store.use(second)
    store.use(second)
    assert str(store.find("mine")) == "mine@2"
    assert store.rollback() == "mine"
    assert str(store.find("mine")) == "mine@1"
    store.rollback("mine")
    assert "mine" not in store.live()
    with pytest.raises(MalsieveError, match="no switch of 'mine' to undo"):
        store.rollback("mine")


def test_a_stored_version_replaces_the_shipped_model_until_it_is_turned_off(store):
    store.use(store.add("pe-starter", quiet_model()))
    assert (str(store.find("pe-starter")), store.find("pe-starter@shipped").is_shipped) == (
        "pe-starter@1",
        True,
    )
    store.turn_off("pe-starter")
    assert str(store.find("pe-starter")) == "pe-starter@shipped"


def test_a_damaged_version_never_goes_live_and_adding_it_again_mends_it(store):
    first = store.find("mine")
    store.use(store.add("mine", arm_model()))
    manifest = first.folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace("0.9", "0.1"))
    for switch in (store.rollback, lambda: store.use(first)):
        with pytest.raises(DamagedStore, match=r"manifest\.json: the file does not match its checksum"):
            switch()
    assert str(store.find("mine")) == "mine@2"
    assert str(store.add("mine", quiet_model())) == "mine@1"
    assert first.load().manifest.strict.score == 0.9


@pytest.mark.skipif(os.name != "posix", reason="copies files that are open")
def test_a_kill_or_a_full_disk_at_any_write_leaves_a_whole_version_live(store, home, tmp_path, monkeypatch):
    """A copy of the store, taken at each flush, is what a kill at that moment would leave."""
    remains, room, flush = [], 0, os.fsync

    def flush_while_there_is_room(descriptor):
        nonlocal left
        if (left := left - 1) < 0:
            remains.append(shutil.copytree(home, tmp_path / str(room)))
            raise OSError(errno.ENOSPC, "No space left on device")
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", flush_while_there_is_room)
    while str(store.find("mine")) == "mine@1":
        left = room = room + 1
        try:
            store.use(store.add("mine", arm_model()))
        except OSError:
            store.find("mine@1").load()
    monkeypatch.undo()
    assert len(remains) >= 4
    for killed in map(ModelStore, remains):
        assert [version.is_intact for version in killed.versions()] == [True]
        killed.use(killed.add("mine", arm_model()))
        assert killed.find("mine").load().method.scaling[0, 0] == arm_model().method.scaling[0, 0]
        assert not list(killed.home.rglob("*.partial"))


def test_writers_at_once_get_numbers_of_their_own(store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda above: store.add("mine", machine_model(above)), [1, 2, 3, 3, 3, 4]))
    assert [(version.number, version.is_intact) for version in store.versions()] == [
        (n, True) for n in range(1, 6)
    ]


def test_an_unknown_index_version_is_refused(store, home):
    with closing(sqlite3.connect(home / "models.db")) as connection:
        connection.execute("PRAGMA user_version = 7")
    with pytest.raises(DamagedStore, match="format version 7 is unknown"):
        store.live()


@pytest.mark.parametrize("name", ["../up", "a/b", ".hidden", "a@1", "", "a\n"])
def test_odd_names_are_refused(store, name):
    with pytest.raises(MalsieveError, match="cannot name a model"):
        store.add(name, noisy_model())


@pytest.mark.parametrize(
    ("model", "message"),
    [("mine@4", "one of: .*mine@1"), ("ember-pe", "models update"), ("/", r"has no manifest\.json")],
)
def test_a_model_that_is_not_there(store, model, message):
    with pytest.raises(MalsieveError, match=message):
        store.find(model)


@pytest.mark.parametrize("name", shipped_models())
def test_shipped_models_load_and_match_their_feature_sets(name):
    manifest = shipped_models()[name].load().manifest
    assert manifest.feature_version == (manifest.feature_set and FEATURE_SETS[manifest.feature_set].version)


class TestExports:
    @pytest.fixture
    def entries(self, store, tmp_path):
        exports.write_export(store.find("mine"), tmp_path / "export")
        with zipfile.ZipFile(tmp_path / "export") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def read(self, entries, tmp_path, compression=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(tmp_path / "changed", "w", compression) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)
        return exports.read_export(tmp_path / "changed", "changed")

    def test_another_machine_gets_the_same_version(self, store, entries, tmp_path):
        arrived = ModelStore(tmp_path / "other").add(*exports.read_export(tmp_path / "export", "export"))
        assert (arrived.name, arrived.checksum) == ("mine", store.find("mine").checksum)

    @pytest.mark.parametrize(
        "name", ["model/manifest.json", "model/encoder.json", "model/linear.safetensors"]
    )
    def test_a_changed_file_is_refused(self, entries, name, tmp_path):
        with pytest.raises(DamagedStore, match=r"^changed.*checksum\. Export it again"):
            self.read(entries | {name: entries[name] + b" "}, tmp_path)

    def test_any_flipped_byte_is_refused_or_changes_nothing(self, store, entries, tmp_path):
        content = (tmp_path / "export").read_bytes()
        for place in range(0, len(content), 7):
            (tmp_path / "flipped").write_bytes(
                content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :]
            )
            try:
                name, model = exports.read_export(tmp_path / "flipped", "flipped")
            except MalsieveError:
                continue
            assert (name, model.manifest) == ("mine", store.find("mine").manifest)

    @pytest.mark.parametrize("name", ["../outside", "a/../../outside", "/outside", "C:outside", "a\\..\\b"])
    def test_no_file_leaves_the_folder(self, entries, name, tmp_path):
        manifest = json.loads(entries["model/manifest.json"])
        manifest["files"][name] = hashlib.sha256(b"x").hexdigest()
        content = json.dumps(manifest).encode()
        label = json.dumps({"format": 1, "name": "mine", "manifest": hashlib.sha256(content).hexdigest()})
        with pytest.raises(DamagedStore, match="regex"):
            self.read(
                entries | {"export.json": label, "model/manifest.json": content, f"model/{name}": b"x"},
                tmp_path,
            )

    def test_sizes_are_limited(self, entries, tmp_path, monkeypatch):
        with pytest.raises(DamagedStore, match="packed in another way"):
            self.read(entries, tmp_path, zipfile.ZIP_BZIP2)
        monkeypatch.setattr(exports, "LARGEST", 1 << 20)
        with pytest.raises(MalsieveError, match="unpacks to over 1 MiB"):
            self.read(entries | {"model/encoder.json": bytes(2 << 20)}, tmp_path)

    def test_an_unknown_version_is_refused(self, entries, tmp_path):
        with pytest.raises(DamagedStore, match="format version 2 is unknown"):
            self.read(entries | {"export.json": b'{"format": 2}'}, tmp_path)
