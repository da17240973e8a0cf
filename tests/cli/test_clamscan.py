import gzip
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from malsieve.cli.clamscan.arguments import parse

OURS = Path(sys.executable).with_name("malsieve-clamscan")


@pytest.fixture
def clamscan(tmp_path):
    (tmp_path / "in" / "sub").mkdir(parents=True)
    for name, text in {
        "bad": "a marker",
        "good": "all is fine",
        "empty": "",
        "a.log": "just a log",
        "sub/bad": "a marker",
    }.items():
        (tmp_path / "in" / name).write_text(text)
    (tmp_path / "in" / "link").symlink_to("good")
    (tmp_path / "own.hdb").write_text(f"{hashlib.md5(b'a marker').hexdigest()}:8:Test.Marker\n")

    def run(*arguments, program=OURS):
        command = [program, "-d", "own.hdb", *arguments]
        done = subprocess.run(command, cwd=tmp_path, input="a marker", capture_output=True, text=True)
        return done.returncode, done.stdout.replace(f"{tmp_path}/", "").splitlines()

    return run


@pytest.mark.skipif(not shutil.which("clamscan"), reason="needs clamscan")
@pytest.mark.parametrize(
    "arguments",
    [
        ["in", "--exclude=\\.log$"],
        ["-ri", "in", "absent", "--scan-archive=yes", "--remove=no"],
        ["-o", "--recursive=yes", "--exclude-dir=sub", "in"],
        ["--stdout", "-"],
        ["--max-filesize=10M", "in/good"],
    ],
)
def test_lines_counts_and_exit_code_are_clamscans(clamscan, arguments):
    def comparable(code, lines):
        varying = ("Known", "Engine", "Data", "Time", "Start", "End", "Total errors")
        return code, sorted(line.partition(":")[0] if line.startswith(varying) else line for line in lines)

    ours, theirs = clamscan(*arguments), clamscan(*arguments, program="clamscan")
    assert comparable(ours[0], [line for line in ours[1] if "Total errors" not in line]) == comparable(
        *theirs
    )


def test_only_malicious_files_are_moved_and_none_is_overwritten(clamscan, tmp_path):
    (tmp_path / "in" / "cut.gz").write_bytes(gzip.compress(bytes(range(256)))[:99])
    (tmp_path / "out").mkdir()
    code, lines = clamscan("-ri", "--move=out", "in")
    assert (code, "in/cut.gz: Heuristics.Unread.Damaged FOUND" in lines) == (1, True)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["bad", "bad.001"]
    assert (tmp_path / "in" / "cut.gz").exists()


@pytest.mark.parametrize("arguments", [["-d", "main.cvd", "in"], ["--no-such-flag"], ["absent"]])
def test_errors_exit_2(clamscan, tmp_path, arguments):
    (tmp_path / "main.cvd").write_text("ClamAV-VDB:")
    assert clamscan(*arguments)[0] == 2


def test_flags_without_effect_may_be_joined_to_others():
    options = parse(["-rv", "in", "--scan-mail=no"])
    assert (options.recursive, options.paths) == (True, ["in"])
