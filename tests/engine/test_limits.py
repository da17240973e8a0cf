"""Members go through every layer, and whatever a limit leaves unread is a gap."""

import gzip
import hashlib
import io
import tarfile
import zipfile

import pytest

from malsieve import Limits, Scanner
from malsieve.core.limits import MIB
from malsieve.engine.reading import MOST_BYTES_HELD
from malsieve.store.labels import Labels


def zipped(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as writer:
        for name, data in members.items():
            writer.writestr(name, data)
    return archive.getvalue()


def tarred(members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=1) as writer:
        for name, data in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            writer.addfile(entry, io.BytesIO(data))
    return archive.getvalue()


def scan(data, rules=(), **limits):
    with Scanner(rules=rules, limits=Limits(**limits)) as scanner:
        return scanner.scan(data, name="top")


def flagged(report):
    return [part.path for part in report.walk() if any(item.level == "match" for item in part.evidence)]


def test_a_member_is_reported_with_its_full_path(eicar):
    report = scan(zipped({"a.txt": b"fine", "inner.zip": zipped({"../../e.com": eicar})}))
    assert report.verdict == "malicious"
    assert flagged(report) == ["top!inner.zip!../../e.com"]


@pytest.mark.parametrize(
    ("limit", "flag"),
    [({"depth": 1}, "--max-depth"), ({"members": 2}, "--max-members"), ({"unpacked": 999}, "--max-unpacked")],
)
def test_a_limit_is_a_gap_that_names_its_flag(limit, flag):
    report = scan(zipped({"inner.zip": zipped({"a": b"a" * 999, "b": b"b"})}), **limit)
    assert report.verdict == "incomplete"
    assert report.gaps[0].reason == "limit"
    assert flag in report.gaps[0].detail


def test_a_file_exactly_at_the_limits_is_clean():
    assert (
        scan(zipped({"a": b"a" * 500, "b": b"b" * 500}), depth=1, members=2, unpacked=1000).verdict == "clean"
    )


def test_a_thousand_levels_are_cut_off():
    data = b"core"
    for _ in range(1000):
        data = gzip.compress(data, 0)
    report = scan(data)
    assert [gap.reason for gap in report.gaps] == ["limit"]
    assert len(list(report.walk())) == Limits().depth + 1


def test_a_bomb_shields_neither_the_member_behind_it_nor_the_one_before(eicar):
    behind = scan(zipped({"bomb": bytes(8 * MIB), "e": eicar}), unpacked=MIB)
    before = scan(tarred({"e": eicar, "bomb": bytes(8 * MIB)}), unpacked=MIB)
    for report in (behind, before):
        assert report.verdict == "malicious"
        assert "limit" in {gap.reason for gap in report.gaps}


def test_rules_and_hashes_reach_the_end_of_a_spooled_member_and_of_an_oversize_file(tmp_path):
    data = bytes(MOST_BYTES_HELD) + b"tail-marker"
    (tmp_path / "a.yar").write_text('rule Tail { strings: $a = "tail-marker" condition: $a }')
    (tmp_path / "a.hdb").write_text(f"{hashlib.md5(data).hexdigest()}:{len(data)}:Big")
    member = scan(zipped({"big": data}), rules=tmp_path).members[0]
    oversize = scan(data, rules=tmp_path, file_size=MIB)
    for report in (member, oversize):
        assert [(item.name, item.offsets) for item in report.evidence] == [
            ("Big", ()),
            ("Tail", (MOST_BYTES_HELD,)),
        ]
    assert [gap.reason for gap in oversize.gaps] == ["limit"]


def test_an_allowed_archive_is_clean_and_so_is_one_whose_only_finding_is_allowed(home, eicar):
    archive = zipped({"e": eicar})
    for allowed in (archive, eicar):
        sha256 = hashlib.sha256(allowed).hexdigest()
        Labels(home).set([(sha256, "clean", "")])
        assert scan(archive).verdict == "clean"
        Labels(home).remove([sha256])
