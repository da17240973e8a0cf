import pytest

from malsieve import Scanner
from tests.formats.containers.build import pdf_of, with_macro, zip_of


@pytest.fixture(scope="module")
def scan():
    with Scanner(jobs=1) as scanner:
        yield scanner.scan


def heuristics(report):
    return {item.name: item for each in report.walk() for item in each.evidence if item.layer == "heuristics"}


def document(body):
    project = with_macro(b'Attribute VB_Name = "Module1"\r\nSub AutoOpen()\r\n%b\r\nEnd Sub\r\n' % body)
    return zip_of({"word/vbaProject.bin": project})


def test_a_macro_that_starts_itself_and_runs_a_command_is_suspicious(scan):
    report = scan(document(b'Shell "cmd /c echo marker"'))
    found = heuristics(report)
    assert report.verdict == "suspicious"
    assert "(Shell in Module1.AutoOpen, after AutoOpen); ATT&CK T1204.002" in (
        found["macro-runs-command-unasked"].detail
    )
    assert found["macro-names-shell"].level == "note"


def test_a_macro_that_only_starts_itself_is_clean(scan):
    report = scan(document(b'MsgBox "Welcome"'))
    assert (report.verdict, heuristics(report)) == ("clean", {})


def test_a_pdf_that_starts_a_program_is_suspicious(scan):
    assert (
        scan(pdf_of(b"<< /S /Launch /F (calc.exe) >>", catalogue=b"/OpenAction 4 0 R")).verdict
        == "suspicious"
    )


@pytest.mark.parametrize(
    ("name", "flag"), [("invoice.pdf.exe", "named-as-document"), ("photo\u202egpj.exe", "hidden-extension")]
)
def test_a_misleading_name_is_evidence_and_no_more(scan, launchers, name, flag):
    program = launchers["t64"].read_bytes()
    renamed = scan(zip_of({name: program}))
    assert heuristics(renamed)[flag].level == "note"
    assert renamed.verdict == scan(program).verdict


def test_a_deep_scan_shows_every_flag_with_its_rarity(launchers):
    with Scanner(jobs=1, deep=True) as scanner:
        found = heuristics(scanner.scan(launchers["t64"]))
    assert list(found) == ["64-bit", "unsigned", "no-cfg"]
    assert found["64-bit"].detail.startswith("Built for a 64-bit processor (Magic = 0x20b); in ")
