"""`scan`, `explain`, `features`, `allow`, `rules` and `quarantine`, through the real command."""

import json
import os
import subprocess
import sys

import pyarrow.parquet
import pytest

HINT = 'rule SUSP_Marker { meta: description = "red\\x1b[31m" strings: $a = "marker" condition: $a }'


@pytest.fixture
def folder(tmp_path, eicar):
    files = tmp_path / "files"
    files.mkdir()
    (files / "a-clean").write_text("fine")
    (files / "b-hinted").write_text("a marker")
    (files / "c-bad").write_bytes(eicar)
    (tmp_path / "hint.yar").write_text(HINT)
    return files


def test_findings_come_worst_first_and_the_summary_counts_every_verdict(malsieve, folder):
    out = malsieve("scan", folder, "absent", "--rules", folder.parent / "hint.yar", exit_code=1).stdout
    headings = [line.split()[0] for line in out.splitlines() if line.startswith(("mal", "sus", "inc"))]
    assert headings == ["malicious", "suspicious", "incomplete"]
    assert "1 malicious, 1 suspicious, 1 incomplete, 1 clean" in out
    assert "yara: SUSP_Marker: red\\x1b[31m; $a at 0x2" in out
    assert "Layers: hashes, eicar, yara" in out
    assert "degraded" in out
    assert "no model's score: 3 files" in out


@pytest.mark.parametrize(
    ("names", "options", "code"),
    [
        (["a-clean"], [], 0),
        (["a-clean", "absent"], [], 2),
        (["absent", "b-hinted"], [], 3),
        (["absent", "b-hinted"], ["--fail-on", "malicious"], 0),
        (["a-clean"], ["--require-models"], 2),
        (["a-clean"], ["--max-file-size", "lots"], 2),
    ],
)
def test_exit_codes(malsieve, folder, names, options, code):
    done = malsieve("scan", *names, *options, "--rules", "../hint.yar", cwd=folder, exit_code=None)
    assert done.returncode == code


def test_json_is_one_object_a_file_and_standard_input_is_a_file(malsieve, folder, eicar):
    out = malsieve("scan", "--json", folder / "a-clean", "-", stdin=eicar, exit_code=1).stdout
    clean, piped = map(json.loads, out.splitlines())
    assert (clean["verdict"], clean["score"], clean["degraded"], clean["schema"]) == ("clean", None, True, 1)
    assert (piped["path"], piped["verdict"], piped["size"]) == ("-", "malicious", 68)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar_and_no_control_character_of_a_name(folder, eicar):
    (folder / "evil\x1b]0;title\x07").write_bytes(eicar)
    reader, terminal = os.openpty()
    command = [sys.executable, "-m", "malsieve", "scan", folder]
    subprocess.run(command, stdout=terminal, stderr=terminal, env=os.environ | {"TERM": "xterm"}, check=False)
    os.close(terminal)
    shown = b""
    while b"Layers" not in shown:
        shown += os.read(reader, 1 << 16)
    os.close(reader)
    assert b"Scanning" in shown
    assert b"evil\\x1b]0;title\\x07" in shown


def test_a_closed_pipe_is_quiet_and_never_says_that_malware_was_found(folder):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "malsieve", "scan", "--json", folder / "a-clean"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


def test_the_calling_process_stays_light(folder):
    script = f"import malsieve, sys; malsieve.Scanner().scan({str(folder)!r}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout.split()
    assert "malsieve.engine.workers.pool" in modules
    assert not {"numpy", "numba", "pyarrow", "lightgbm", "rich"} & set(modules)


def test_allow_list_and_remove(malsieve, folder):
    malsieve("allow", folder / "c-bad")
    (entry,) = json.loads(malsieve("allow", "--list", "--json").stdout)
    assert "0 malicious" in malsieve("scan", folder).stdout
    malsieve("allow", "--remove", entry["sha256"])
    assert "1 malicious" in malsieve("scan", folder, exit_code=1).stdout


def test_stored_rules_serve_every_scan(malsieve, folder):
    malsieve("rules", "add", folder.parent / "hint.yar", "--name", "mine", "--level", "threat")
    assert [(r["name"], r["rules"]) for r in json.loads(malsieve("rules", "list", "--json").stdout)] == [
        ("mine", 1)
    ]
    assert "SUSP_Marker" in malsieve("scan", folder / "b-hinted", exit_code=1).stdout
    assert json.loads(malsieve("rules", "remove", "mine", "--json").stdout) == {"removed": "mine"}


def test_quarantine_takes_only_malicious_files_and_gives_them_back(malsieve, folder, eicar):
    options = ("--quarantine", folder / "vault", "--rules", folder.parent / "hint.yar")
    malsieve("scan", folder, *options, exit_code=1)
    assert sorted(path.name for path in folder.iterdir()) == ["a-clean", "b-hinted", "vault"]
    (entry,) = json.loads(malsieve("quarantine", "list", "--json").stdout)
    assert entry["report"]["verdict"] == "malicious"
    restored = malsieve("quarantine", "restore", folder / "c-bad", "--json").stdout
    assert json.loads(restored) == {"id": entry["id"], "path": entry["path"]}
    assert (folder / "c-bad").read_bytes() == eicar


def test_explain_shows_every_layer_and_writes_a_self_contained_page(malsieve, launchers, tmp_path):
    out = malsieve("explain", launchers["t64"], "--html", tmp_path / "page.html").stdout
    html = (tmp_path / "page.html").read_text()
    assert "eicar: nothing found" in out
    assert "pe-starter" in out
    assert "<polyline" in html
    assert "Nothing found by: hashes, eicar" in html
    assert "What moved the score of pe-starter" in html
    assert not any(outside in html for outside in ("src=", "href=", "<script"))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [(["explain", "--html", "s3://pages/a.html"], "local path"), (["features", "-o", "a.csv"], "a.parquet")],
)
def test_an_output_that_would_not_be_what_its_name_says_is_refused(malsieve, folder, arguments, advice):
    assert advice in malsieve(*arguments, "a-clean", cwd=folder, exit_code=2).stderr
    assert len(list(folder.iterdir())) == 3


def test_features_writes_a_row_for_each_readable_file(malsieve, launchers, tmp_path):
    out = tmp_path / "table.parquet"
    done = malsieve("features", launchers["t32"], "absent", "--set", "ember", "-o", out, exit_code=2)
    (row,) = pyarrow.parquet.read_table(out).to_pylist()
    assert (row["path"], len(row["sha256"]), len(row["vector"])) == (str(launchers["t32"]), 64, 2568)
    assert "left out absent" in done.stderr
