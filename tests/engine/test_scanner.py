import hashlib
import io
import json
import os
import sys
import tempfile
import zipfile

import pytest

import malsieve
from malsieve.engine.inputs import listed_in
from malsieve.engine.reading import MOST_BYTES_HELD
from malsieve.engine.walk import walk
from malsieve.store.labels import Labels

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")


@pytest.fixture(scope="module")
def scanner():
    with malsieve.Scanner() as shared:
        yield shared


def test_paths_bytes_and_files_give_the_same_answer(scanner, tmp_path, eicar):
    file = tmp_path / "holiday.jpg"
    file.write_bytes(eicar)
    with file.open("rb") as stream:
        targets = [file, str(file), eicar, bytearray(eicar), io.BytesIO(eicar), stream]
        reports = [scanner.scan(target) for target in targets]
    assert {(r.verdict, r.sha256, r.size) for r in reports} == {
        ("malicious", hashlib.sha256(eicar).hexdigest(), 68)
    }


@pytest.mark.parametrize("form", [b"%s", b"%s\r\n", b"%s random suffix", b"\xef\xbb\xbf%s", b"\n%s"])
def test_eicar_is_found_as_people_save_it(scanner, eicar, form):
    assert scanner.scan(form % eicar).verdict == "malicious"


def test_a_page_that_quotes_eicar_is_clean(scanner, eicar):
    assert scanner.scan(b"To test a scanner, save this: " + eicar).verdict == "clean"


def test_a_long_stream_is_read_to_its_end(scanner):
    data = b"\x01" * (MOST_BYTES_HELD + 7)
    report = scanner.scan(io.BytesIO(data), name="upload")
    assert (report.path, report.size, report.sha256) == (
        "upload",
        len(data),
        hashlib.sha256(data).hexdigest(),
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_long_stream_leaves_nothing_for_a_kill_to_strand(scanner, tmp_path, monkeypatch, eicar):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with scanner.receiving(io.BytesIO(eicar + bytes(2 << 20)), "upload") as source:
        assert scanner.submit(source).result().verdict == "malicious"
        assert list(tmp_path.iterdir()) == []


def test_file_lists_as_people_save_them(tmp_path):
    (listing := tmp_path / "list.txt").write_text("\ufeffa b\r\n  \r\nc", encoding="utf-8", newline="")
    assert list(listed_in(str(listing))) == ["a b", "c"]
    listing.write_text("a\n", encoding="utf-16")
    with pytest.raises(malsieve.MalsieveError, match="UTF-8"):
        list(listed_in(str(listing)))


def test_a_text_file_object_is_refused(scanner):
    with pytest.raises(TypeError, match="binary"):
        scanner.scan(io.StringIO("text"))


def test_an_empty_file_is_clean(scanner):
    report = scanner.scan(b"")
    assert (report.verdict, report.type, report.score) == ("clean", "empty", None)


def test_a_folder_is_as_bad_as_its_worst_file(scanner, tmp_path, eicar):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "bad").write_bytes(eicar)
    (tmp_path / "good").write_bytes(b"fine")
    report = scanner.scan(tmp_path)
    assert report.verdict == "malicious"
    assert [(os.path.relpath(m.path, tmp_path), m.verdict) for m in report.members] == [
        ("good", "clean"),
        (os.path.join("inner", "bad"), "malicious"),  # noqa: PTH118
    ]


@posix_only
def test_what_cannot_be_read_gets_a_result_of_its_own(scanner, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "loop").symlink_to("loop")
    paths = [tmp_path / "fifo", tmp_path / "loop", tmp_path / "absent", "/dev/zero", "", "nul\0"]
    reports = list(scanner.scan_all(paths))
    assert [(r.verdict, r.gaps[0].reason) for r in reports] == [("incomplete", "unreadable")] * len(paths)


@posix_only
def test_links_and_special_files_in_a_folder_are_skipped_and_counted(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "up").symlink_to(tmp_path)
    (tmp_path / "file").touch()
    skipped = []
    assert len(list(walk(tmp_path, lambda path, kind: skipped.append(kind)))) == 1
    assert skipped == ["special file", "link"]


def test_a_file_that_vanishes_after_listing_is_incomplete(scanner, tmp_path):
    (tmp_path / "brief").write_bytes(b"here")
    sources = list(walk(tmp_path))
    (tmp_path / "brief").unlink()
    assert [report.verdict for _, report in scanner.scan_sources(sources)] == ["incomplete"]


@posix_only
def test_a_name_that_is_not_utf8_gives_plain_json(scanner, tmp_path, eicar):
    (tmp_path / os.fsdecode(b"caf\xe9 \x1b[2J \xc2\x9b")).write_bytes(eicar)
    (report,) = scanner.scan_all(tmp_path)
    line = report.to_json()
    assert line.isascii()
    assert line.isprintable()
    assert json.loads(line)["path"].endswith("caf\\xe9 \x1b[2J \x9b")
    assert report.verdict == "malicious"


def test_a_relative_path_follows_the_callers_folder(scanner, tmp_path, monkeypatch, eicar):
    scanner.scan(b"start a worker")
    (tmp_path / "here").write_bytes(eicar)
    monkeypatch.chdir(tmp_path)
    assert scanner.scan("here").verdict == "malicious"


def test_a_rule_sees_a_name_with_an_exclamation_mark_whole(tmp_path):
    (rule := tmp_path / "rule.yar").write_text("rule Lure { condition: filename matches /^Open me!\\./ }")
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as writer:
        writer.writestr("Open me!.txt", "fine")
    with malsieve.Scanner(rules=rule) as scanner:
        report = scanner.scan(archive.getvalue(), name="in/Open me!.zip")
    assert [[evidence.name for evidence in part.evidence] for part in report.walk()] == [["Lure"]] * 2


def test_a_label_applies_at_once(home, eicar):
    with malsieve.Scanner() as scanner:
        sha256 = scanner.scan(eicar).sha256
        Labels(home).set([(sha256, "clean", "")])
        allowed = scanner.scan(eicar)
        Labels(home).remove([sha256])
        assert (allowed.verdict, allowed.evidence[0].name) == ("clean", "allowed")
        assert scanner.scan(eicar).verdict == "malicious"
