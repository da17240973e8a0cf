"""Fixtures for all tests. Those that need reference data skip without it."""

import base64
import os
import subprocess
import sys
from pathlib import Path

import distlib
import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")

ROOT = Path(__file__).parent.parent


def _folder_or_skip(variable, default, what):
    folder = Path(os.environ.get(variable, default))
    if not folder.is_dir():
        pytest.skip(f"needs {what}: set {variable}")
    return folder


@pytest.fixture(scope="session")
def reference_data():
    return _folder_or_skip("MALSIEVE_TEST_DATA", ROOT.parent / "shared" / "data", "the reference data")


@pytest.fixture(scope="session")
def corpus():
    """Known-clean files, in the folders pe, elf, pdf and apk."""
    return _folder_or_skip("MALSIEVE_TEST_CORPUS", ROOT / ".cache" / "corpus", "the clean corpus")


@pytest.fixture(scope="session")
def clamav_testfiles():
    return _folder_or_skip("MALSIEVE_TEST_CLAMAV", "/usr/share/clamav-testfiles", "clamav-testfiles")


@pytest.fixture(scope="session")
def launchers():
    """Real, clean PE programs that are always there: distlib's, by name (t32, t64, t64-arm, w32, ...)."""
    return {path.stem: path for path in sorted(Path(distlib.__file__).parent.glob("*.exe"))}


@pytest.fixture(scope="session")
def eicar():
    """The standard harmless test file, encoded so that other scanners leave this checkout alone."""
    return base64.b64decode(
        "KkgrSCQhRUxJRi1UU0VULVNVUklWSVROQS1EUkFETkFUUy1SQUNJRSR9NylDQzcpXlAoNDVYWlBcNFtQQUAlUCFPNVg="
    )[::-1]


@pytest.fixture(scope="session", autouse=True)
def _never_the_users_store(tmp_path_factory):
    os.environ.update(MALSIEVE_HOME=str(tmp_path_factory.mktemp("home")), MALSIEVE_OFFLINE="1")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """An empty store for each test."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("MALSIEVE_HOME", str(folder))
    return folder


@pytest.fixture(scope="session")
def malsieve():
    """Runs the real command in a new process, and checks its exit code unless that is None."""

    def run(*arguments, exit_code=0, stdin="", **options):
        command = [sys.executable, "-m", "malsieve", *map(str, arguments)]
        done = subprocess.run(
            command, input=stdin, capture_output=True, text=isinstance(stdin, str), check=False, **options
        )
        assert "Traceback" not in str(done.stderr), done.stderr
        assert exit_code in (None, done.returncode), (done.returncode, done.stdout, done.stderr)
        return done

    return run
