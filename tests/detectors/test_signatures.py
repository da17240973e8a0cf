import getpass
import hashlib
import os
import shutil
import time

import pytest
import yara_x

from malsieve import MalsieveError
from malsieve.detectors.layer import Settings
from malsieve.detectors.layers.signatures import prepare
from malsieve.detectors.signatures.yara import is_hint
from malsieve.engine import policy
from malsieve.engine.reading import opened
from malsieve.formats.sample import Sample
from malsieve.store.signatures.compiled import compile_sources
from malsieve.store.signatures.sources import SourceLevel, discover
from malsieve.store.signatures.stored import RuleStore

DATA = b"a harmless marker"
MD5, SHA1, SHA256 = (hashlib.new(name, DATA).hexdigest() for name in ("md5", "sha1", "sha256"))
RULE = 'rule Marker { strings: $a = "marker" condition: $a }'


@pytest.fixture
def write(tmp_path):
    def write_files(**files):
        for name, text in files.items():
            path = tmp_path / "rules" / name.replace("__", "/").replace("_", ".")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return tmp_path / "rules" if len(files) > 1 else path

    return write_files


def evidence(home, *rules, sample=None):
    layers = prepare(Settings(home, rules))
    return [item for layer in layers for item in layer.inspect(sample or Sample(DATA)).evidence]


def names(home, *rules, **options):
    return [item.name for item in evidence(home, *rules, **options)]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (SHA256, "Listed.Hash"),
        (f"\ufeff{SHA1.upper()}\r\n\r\n", "Listed.Hash"),
        (f"# comment\n  {MD5}  \n", "Listed.Hash"),
        (f"{SHA256}  sample.bin\n", "sample.bin"),
        (f'sha256,name\n"{SHA256}","Family"\n', "Family"),
        (f"{SHA256};Some campaign\n", "Some campaign"),
        (f"{MD5} *sample.bin;a note\n", "sample.bin"),
        (f"sha256\tname\tseen\n{SHA256}\tFamily\t2024-01-02\n", "Family"),
        (f'# seen,md5,sha256,name\n"2024-01-02", "{"0" * 32}", "{SHA256}", "", "Family"\n', "Family"),
        (f"{MD5}:{len(DATA)}:Win.Test\n", "Win.Test"),
        (f"{SHA256}:*:Win.Test:73\n", "Win.Test"),
    ],
)
def test_hash_lists_as_people_write_them(home, write, text, name, caplog):
    (found,) = evidence(home, write(list_txt=text, README="Our lists."))
    assert (found.name, found.level, caplog.text) == (name, "match", "")


@pytest.mark.parametrize("text", [SHA256.encode("utf-16-le").decode(), RULE, f"a\nb\nc\n{MD5}"])
def test_what_may_hold_signatures_is_not_passed_over_in_silence(home, write, text, caplog):
    assert names(home, write(a_yar=RULE, more_txt=text)) == ["Marker"]
    assert "more.txt: passed over" in caplog.text


def test_a_list_of_false_positives_allows(home, write):
    (found,) = evidence(home, write(**{"falsepositive-hashes_txt": f"{SHA256};a clean tool"}))
    assert found.level == "allowed"


def test_a_changing_feed_does_not_fill_the_cache(home, write):
    names(home, write(other_txt=MD5))
    for feed in (SHA1, SHA256):
        for compiled in home.glob("cache/signatures/*"):
            os.utime(compiled, (time.time() - 2 * 24 * 3600,) * 2)
        names(home, write(feed_txt=feed))
    assert len(list(home.glob("cache/signatures/*"))) == 2


def test_a_read_only_store_still_gives_its_compiled_rules(home, write, monkeypatch):
    rules = write(a_yar=RULE)
    names(home, rules)
    monkeypatch.setattr(os, "access", lambda *_: False)  # modes do not bind root
    assert compile_sources([discover(rules)], home).rules_file.is_relative_to(home)


def test_a_clamav_hash_needs_its_size_too(home, write):
    assert names(home, write(a_hdb=f"{MD5}:{len(DATA) + 1}:Other")) == []


def test_an_allow_list_beats_a_hash(home, write):
    rules = write(a_hsb=f"{SHA256}:*:Bad:73", a_fp=f"{MD5}:{len(DATA)}:Ours")
    assert policy.weigh(evidence(home, rules)) == "clean"


def test_bad_rules_and_lines_are_named_and_the_rest_work(home, write, caplog):
    rules = write(
        a_yar=f"rule Undefined {{ condition: nope }}\n{RULE}\nrule Unparsed {{ strings: $a = condition: }}",
        b_hdb=f"not a hash\n{MD5}:{len(DATA)}:Listed",
    )
    for _ in ("compiled", "cached"):
        caplog.clear()
        assert names(home, rules) == ["Listed", "Marker"]
        for expected in (
            "a.yar:1: skipped rule Undefined",
            "a.yar:3: skipped rule Unparsed",
            "b.hdb:1: skipped",
        ):
            assert expected in caplog.text


@pytest.mark.parametrize("files", [{"a_yar": "rule Bad {"}, {"a_hdb": ""}, {"README": "hi", "b_md": "there"}])
def test_a_source_with_no_usable_rule_is_an_error(home, write, files):
    with pytest.raises(MalsieveError, match="no usable rule"):
        evidence(home, write(**files))


def test_a_clamav_database_that_we_cannot_read_is_an_error(home, write):
    with pytest.raises(MalsieveError, match=r"daily\.ndb"):
        evidence(home, write(a_yar=RULE, daily_ndb="Name:0:*:4d5a"))


def test_files_of_a_source_work_together_without_silencing_each_other(home, write):
    rules = write(
        a_yar="private rule Small { condition: filesize < 99 }",
        b_yar="rule UsesAnother { condition: Small }",
        c_yar="global private rule Never { condition: false }",
        d_yar="rule UsesAnother { condition: true }",
        index_yar='include "sub/e.yar"',
        sub__e_yar=RULE,
    )
    assert sorted(names(home, rules)) == ["Marker", "UsesAnother", "UsesAnother"]


def test_the_cache_follows_an_included_file_and_mends_itself(home, write):
    included = write(other__e_yar=RULE)
    index = write(index_yar='include "other/e.yar"')
    assert names(home, index) == ["Marker"]
    included.write_text(RULE.replace("Marker", "Edited2"))
    assert names(home, index) == ["Edited2"]
    for compiled in home.glob("cache/signatures/*/rules.bin"):
        compiled.write_bytes(b"cut")
    assert names(home, index) == ["Edited2"]


def test_a_match_gives_its_offsets(home, write):
    (found,) = evidence(home, write(a_yar=RULE))
    assert (found.offsets, found.detail) == ((11,), "$a at 0xb")


@pytest.mark.skipif(os.name != "posix", reason="files have a user id on POSIX")
def test_rules_see_the_files_name_type_and_owner(home, write, tmp_path, launchers):
    program = shutil.copy(launchers["t32"], tmp_path / "Invoice.PDF")
    rule = f"""import "pe"
        rule Disguised {{ condition: filename == "Invoice.PDF" and filepath == "{program}" and pe.is_pe
            and extension == ".pdf" and filetype == "EXE" and owner == "{getpass.getuser()}" }}"""
    with opened(program) as sample:
        assert names(home, write(a_yar=rule), sample=sample) == ["Disguised"]


@pytest.mark.parametrize(
    ("heading", "meta", "hint"),
    [
        ("MAL_Family", "score = 80", False),
        ("Win32_Trojan_Suspense", 'severity = "high"', False),
        ("Family", "severity = 100", False),
        ("Family", "severity = 9", False),
        ("SUSP_Packed", "score = 90", True),
        ("EXT_susp_thing", "a = 1", True),
        ("Family", "score = 40", True),
        ("Family", 'score = "60"', True),
        ("Family", 'severity = "Low"', True),
        ("Family", "severity = 3", True),
        ("Family : hunting", "a = 1", True),
        ("Family", 'category = "threat hunting"', True),
    ],
)
def test_which_rules_are_hints(heading, meta, hint):
    (rule,) = yara_x.compile(f"rule {heading} {{ meta: {meta} condition: true }}")
    assert is_hint(rule) == hint


def test_stored_rules_outlive_their_source_and_keep_their_level(home, write, tmp_path):
    write(shared__e_yar=RULE)
    store = RuleStore(home)
    store.add(write(mine__index_yar='include "../shared/e.yar"'), SourceLevel.HINT)
    shutil.rmtree(tmp_path / "rules")
    assert [(item.name, item.level) for item in evidence(home)] == [("Marker", "hint")]
    store.remove("index.yar")
    assert evidence(home) == []
    assert list((home / "rules").iterdir()) == []


def test_adding_updates_the_same_source_but_never_replaces_another(home, write):
    store = RuleStore(home)
    store.add(write(one__a_yar=RULE))
    store.add(write(one__a_yar=RULE.replace("Marker", "Second")))
    with pytest.raises(MalsieveError, match="--name"):
        store.add(write(two__a_yar=RULE))
    with pytest.raises(MalsieveError, match="no usable rule"):
        store.add(write(one__a_yar="rule Bad {"))
    assert names(home) == ["Second"]


@pytest.mark.parametrize(("content", "fix"), [("{", "rules remove"), ('{"format": 99}', "Upgrade")])
def test_a_damaged_store_names_the_file_and_the_fix(home, write, content, fix):
    RuleStore(home).add(write(a_yar=RULE))
    (home / "rules" / "a.yar.json").write_text(content)
    with pytest.raises(MalsieveError, match=rf"a\.yar\.json.*{fix}"):
        evidence(home)
