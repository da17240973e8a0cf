import hashlib
import os
import sys

import pytest

from malsieve import MalsieveError, Report
from malsieve.store import quarantine
from malsieve.store.quarantine import Quarantine

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX modes and fork")

DATA = b"#!/bin/sh\necho a harmless marker\n"
REPORT = Report(path="found", sha256=hashlib.sha256(DATA).hexdigest())


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "inbox" / os.fsdecode(b"caf\xe9")
    path.parent.mkdir()
    path.write_bytes(DATA)
    path.chmod(0o751)
    os.utime(path, (1e9, 1e9))
    return path


@pytest.fixture
def vault(tmp_path, home):
    opened = Quarantine(tmp_path / "vault")
    opened.open_for(home)
    return opened


def test_a_file_goes_inert_and_comes_back_the_same(file, vault, home):
    entry = vault.take(file, REPORT)
    inert = vault.folder / f"{entry.id}.inert"
    assert not file.exists()
    assert b"marker" not in inert.read_bytes()
    assert inert.stat().st_mode & 0o777 == 0o600
    file.parent.rmdir()

    (known,) = quarantine.known_quarantines(home)
    assert quarantine.restore(*known.entries()) == file
    assert (file.read_bytes(), file.stat().st_mode & 0o777, file.stat().st_mtime) == (DATA, 0o751, 1e9)
    assert list(vault.folder.iterdir()) == []


def test_a_file_that_changed_after_the_scan_stays(file, vault):
    file.write_bytes(b"the user's new work")
    with pytest.raises(MalsieveError, match="changed"):
        vault.take(file, REPORT)
    assert file.read_bytes() == b"the user's new work"
    assert list(vault.folder.iterdir()) == []


def test_restoring_replaces_nothing_and_follows_no_new_link(file, vault, tmp_path):
    vault.take(file, REPORT)
    (record,) = vault.entries()
    file.write_bytes(b"newer")
    with pytest.raises(MalsieveError, match="exists"):
        quarantine.restore(record)
    file.parent.rename(tmp_path / "elsewhere")
    file.parent.symlink_to(tmp_path)
    with pytest.raises(MalsieveError, match="link"):
        quarantine.restore(record)
    assert quarantine.restore(record, tmp_path / "copy").read_bytes() == DATA


def test_a_damaged_copy_is_not_restored(file, vault):
    (vault.folder / f"{vault.take(file, REPORT).id}.inert").write_bytes(b"rot")
    with pytest.raises(MalsieveError, match="changed"):
        quarantine.restore(*vault.entries())
    assert not file.exists()


def survives(action, steps):
    """Runs `action` in a child that dies before its `steps`-th system-level operation."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    left = iter(range(steps))
    sys.addaudithook(lambda event, _: next(left, None) is None and os._exit(1))
    try:
        action()
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_at_any_step_loses_nothing(file, vault):
    def there_and_back():
        entry = vault.take(file, REPORT)
        quarantine.restore(vault.folder / f"{entry.id}.json")

    steps = 0
    while not survives(there_and_back, steps):
        if not file.exists():
            quarantine.restore(vault.entries()[0])
        assert (file.read_bytes(), file.stat().st_mode & 0o777) == (DATA, 0o751)
        steps += 1
    assert steps > 10
