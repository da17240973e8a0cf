import gzip
import json

import pytest

from malsieve import Scanner
from malsieve.engine.extract import extract
from tests.sandbox_reports import cuckoo


@pytest.fixture(scope="module")
def scan():
    with Scanner(jobs=1) as scanner:
        yield scanner.scan


def names(report):
    return {item.name for item in report.evidence}


def test_real_reports(scan, reference_data):
    found = {path.name[:-8]: scan(path).members[0] for path in (reference_data / "sandbox-reports").iterdir()}
    assert found["cuckoo-1"].verdict == "suspicious"
    assert {"malware", "injection", "raises-score"} <= names(found["cuckoo-1"])
    assert not found["cuckoo-1"].unsure
    assert found["cape-1"].verdict == "clean"  # of Windows' fsutil
    for name in ("cuckoo-2", "cape-2"):
        assert (found[name].score, names(found[name])) == (None, {"too-little-behaviour"})


def test_an_installer_that_starts_with_windows_gets_only_a_note(scan):
    key = r"HKEY_LOCAL_MACHINE\Software\Microsoft\Windows\CurrentVersion\Run\Updater"
    report = scan(json.dumps(cuckoo(regkey_written=[key], dll_loaded=["uxtheme.dll"])).encode())
    assert (report.type, report.verdict, names(report)) == ("sandbox-report", "clean", {"persistence"})
    assert report.score < 0.5


def test_a_program_that_never_started_is_not_scored(scan):
    content = {"info": {"machine": {"shutdown_on": ""}}, "target": {"category": "file"}, "signatures": []}
    report = scan(json.dumps(content).encode())
    assert (report.score, names(report)) == (None, {"too-little-behaviour"})


def test_training_and_calibration_get_no_features_where_a_scan_abstains(tmp_path):
    (tmp_path / "thin.json").write_text(json.dumps(cuckoo(["NtClose", "LdrLoadDll"])))
    (thin,) = extract([tmp_path], "behaviour", jobs=1)
    assert (thin.features, thin.is_unread) == (None, False)
    assert "distinct calls: 2" in thin.problem


def test_a_cut_report_is_incomplete(scan):
    report = scan(json.dumps(cuckoo()).encode()[:-9])
    assert (report.verdict, [gap.reason for gap in report.gaps]) == ("incomplete", ["damaged"])


def test_features_come_from_gzipped_reports_too(tmp_path):
    content = json.dumps(cuckoo()).encode()
    (tmp_path / "a.json").write_bytes(content)
    (tmp_path / "b.json.gz").write_bytes(gzip.compress(content))
    (tmp_path / "c.json.gz").write_bytes(gzip.compress(content)[:-20])
    plain, packed, cut = extract([tmp_path], "behaviour", jobs=1)
    assert (packed.sha256, packed.type, packed.features) == (plain.sha256, "sandbox-report", plain.features)
    assert (cut.features, cut.is_unread) == (None, True)
