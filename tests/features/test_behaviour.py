import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from malsieve.core.errors import Abstain, Unread
from malsieve.detectors.layers.behaviour_rules import BehaviourRules
from malsieve.features.behaviour.rules import RULES
from malsieve.features.behaviour.tokens import neutral
from malsieve.features.sets.behaviour import describe, features_of
from malsieve.formats.sample import Sample
from malsieve.formats.sandbox.run import read_run
from malsieve.lab.data.loading import load
from tests.sandbox_reports import cape, cuckoo

RUN_KEY = r"HKEY_CURRENT_USER\Software\Microsoft\Windows\CurrentVersion\Run\marker"
DOCUMENTS = [rf"C:\Users\anna\Documents\{number}.docx" for number in range(25)]


def sample_of(report):
    return Sample(json.dumps(report).encode())


def features_in(sample):
    return features_of(read_run(sample))


def fired(report):
    run = read_run(sample_of(report))
    return {rule.name for rule in RULES if rule.proof(run)}


def real(reference_data, name):
    return gzip.decompress((reference_data / "sandbox-reports" / f"{name}.json.gz").read_bytes())


def test_tokens_are_those_of_the_reports_rows_in_mlran(reference_data):
    data = load(reference_data / "behaviour-mlran.parquet")
    known = set(data.table.tokens.vocabulary)
    for name, start in (("cuckoo-1", "00735e4a"), ("cuckoo-2", "03384787")):
        (row,) = [row for row, sha256 in enumerate(data.sha256) if sha256.startswith(start)]
        ours = features_in(Sample(real(reference_data, name))).tokens
        assert known.intersection(ours) == set(data.table.tokens.row(row))


def test_real_cape_reports(reference_data):
    features = features_in(Sample(real(reference_data, "cape-3")))
    assert (len(features.sequence), features.sequence[0]) == (105, "ntwaitforsingleobject")
    assert {"system:DLL_LOADED:user32.dll", "signature:packer_entropy"} < set(features.tokens)
    assert read_run(Sample(real(reference_data, "cape-2"))).strings  # under `target`, in later versions


def test_both_sandboxes_give_the_same_features():
    path = r"C:\Users\{}\Desktop\A.txt"
    first = cuckoo(
        [("LdrLoadDll", {"module_name": "MPR.dll"})],
        file_written=[path.format("anna")],
        regkey_written=[RUN_KEY],
        dll_loaded=["MPR.dll"],
    )
    second = cape(
        [("LdrLoadDll", {"FileName": "MPR.dll"})], write_files=[path.format("cape")], write_keys=[RUN_KEY]
    )
    first["dropped"] = [{"name": "a.TXT", "type": "ASCII text"}]
    second["dropped"] = [{"name": ["a.TXT"], "type": "ASCII text"}]
    assert features_in(sample_of(first)) == features_in(sample_of(second))
    assert features_in(sample_of(first)).tokens == [
        "api:LdrLoadDll",
        "drop:EXTENSION:txt",
        "drop:TYPE:ascii_text",
        r"file:WRITTEN:c:\users\<user>\desktop\a.txt",
        f"reg:WRITTEN:{RUN_KEY}",
        "system:DLL_LOADED:mpr.dll",
    ]
    full = sample_of(cuckoo(dll_loaded=["MPR.dll"]))
    assert describe(full, "system:DLL_LOADED:mpr.dll") == "loads mpr.dll"
    assert describe(full, "api:Sleep") == "never calls Sleep"


@pytest.mark.parametrize(
    ("token", "expected"),
    [
        (r"reg:READ:ProfileList\S-1-5-21-13-32-14-500\Path", r"reg:READ:ProfileList\<sid>\Path"),
        (r"reg:READ:HKEY_USERS\S-1-5-21-1-2-3-1001\Software", r"reg:READ:HKEY_CURRENT_USER\Software"),
        (r"reg:READ:Volume\{748d58ed-7f9a-11ef-945b-806e6f6e6963}\Data", r"reg:READ:Volume\<guid>\Data"),
        (r"file:OPENED:c:\users\anna smith", r"file:OPENED:c:\users\<user>"),
        (r"file:OPENED:c:\users\public\a", None),
        ("system:GUID:{56fdf344-fd6d-11d0-958a-006097c9a090}", None),
    ],
)
def test_host_identifiers_are_replaced(token, expected):
    assert neutral(token) == neutral(neutral(token)) == (expected or token)


def test_tables_are_respelt_as_scans_are(tmp_path):
    tokens = ["api:NtClose", r"file:READ:c:\users\anna", r"file:READ:c:\users\ben"]
    rows = [{"label": 1, "tokens": tokens}, {"label": 0, "tokens": []}, {"label": 0, "tokens": tokens[:1]}]
    (tmp_path / "runs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = load(tmp_path / "runs.jsonl").table.tokens
    assert [sorted(found.row(row)) for row in range(3)] == [
        ["api:NtClose", r"file:READ:c:\users\<user>"],
        [],
        ["api:NtClose"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_report_reads_the_same_however_it_was_saved(encoding, indent):
    report = cuckoo(file_read=["C:\\é.txt"])
    text = json.dumps({"static": {"entropy": float("nan")}, **report}, indent=indent, ensure_ascii=False)
    sample = Sample(text.replace("\n", "\r\n").encode(encoding))
    assert sample.type == "sandbox-report"
    assert features_in(sample) == features_in(sample_of(report))


def test_names_that_are_not_unicode_hide_nothing():
    report = cape([("LdrLoadDll", {"FileName": "MARK"})], write_files=["\ud800.txt"], write_keys=[RUN_KEY])
    assert fired(report) == {"persistence"}
    del report["behavior"]["summary"]["write_files"]
    sample = Sample(json.dumps(report).encode().replace(b"MARK", b"\xff"))
    assert "system:DLL_LOADED:\ufffd" in features_in(sample).tokens


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(cuckoo()).encode()[:-9],
        b'{"behavior": {"processes": [{"calls": 3}]}}',
        b'{"behavior": {"summary": {"files": ' + b"[" * 100_000,
    ],
    ids=["cut", "mistyped", "deep"],
)
def test_a_damaged_report_is_a_gap(content):
    with pytest.raises(Unread, match="cannot be parsed"):
        read_run(Sample(content))


def test_other_json_is_no_report():
    assert sample_of({"behavior": "smooth", "processes": 4}).type == "text"
    with pytest.raises(Abstain):
        read_run(sample_of({"example": cuckoo()}))


ANY_JSON = st.recursive(
    st.none() | st.integers(-5, 5) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["name", "value"]), inner),
)


@given(ANY_JSON)
def test_odd_arguments_and_events_are_passed_over(value):
    report = cuckoo([("NtWriteVirtualMemory", value), ("LdrLoadDll", value)], files=value, command_line=value)
    assert "api:LdrLoadDll" in features_in(sample_of({**report, "strings": value})).tokens
    assert not fired(report)


@pytest.mark.parametrize(
    ("rule", "report"),
    [
        ("injection", cuckoo([("WriteProcessMemory", {"process_handle": "0x80"}), "NtSetContextThread"])),
        (
            "injection",
            cape(
                [(api, {"ProcessHandle": "0x80"}) for api in ("NtWriteVirtualMemory", "CreateRemoteThread")]
            ),
        ),
        (None, cuckoo([("NtMapViewOfSection", {"process_handle": "0xffffffff"}), "NtSetContextThread"])),
        ("persistence", cuckoo(regkey_written=[RUN_KEY])),
        ("persistence", cape(executed_commands=["schtasks.exe /Create /TN marker"])),
        ("persistence", cape(created_services=["marker"])),
        (None, cuckoo(regkey_read=[RUN_KEY])),
        ("mass-rewriting", cuckoo(file_moved=[[path, f"{path}.marker"] for path in DOCUMENTS])),
        ("mass-rewriting", cape(read_files=DOCUMENTS, write_files=DOCUMENTS)),
        (None, cuckoo(file_created=DOCUMENTS, file_written=DOCUMENTS, file_read=DOCUMENTS)),
        (None, cape(delete_files=[path.replace("Documents", r"AppData\Local\Temp") for path in DOCUMENTS])),
        ("deletes-backups", cuckoo(command_line=["vssadmin Delete  Shadows"])),
        ("deletes-backups", cape(executed_commands=["wmic shadowcopy delete"])),
        (None, cuckoo(command_line=["vssadmin list shadows"])),
    ],
)
def test_rules(rule, report):
    assert fired(report) == ({rule} if rule else set())


def test_rewriting_documents_and_deleting_backups_together_raise_an_alert():
    def levels(**summary):
        sample = sample_of(cape(read_files=DOCUMENTS, write_files=DOCUMENTS, **summary))
        return [item.level for item in BehaviourRules().inspect(sample).evidence]

    assert levels() == ["note"]
    assert levels(executed_commands=["wmic shadowcopy delete"]) == ["note", "note", "alert"]
