import json

import pytest

from malsieve import Scanner
from tests.sandbox_reports import cuckoo


def test_arguments_are_rated_and_cannot_act_on_the_terminal(malsieve):
    lines = malsieve("gibberish", "Visit Reykjavik", "xkqjzvwp.com\x1b[2J", "a").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["clean", "gibberish", "clean"]
    assert lines[1].endswith(r"xkqjzvwp.com\x1b[2J")
    assert lines[2].split() == ["clean", "-", "a"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_line_of_stdin_gets_one_line_of_json(malsieve, encoding):
    done = malsieve("gibberish", "--json", stdin="xkqjzvwp\r\n\r\n東京都".encode(encoding))
    rated = [json.loads(line) for line in done.stdout.decode("ascii").splitlines()]
    assert [(each["text"], each["gibberish"]) for each in rated] == [
        ("xkqjzvwp", True),
        ("", False),
        ("東京都", False),
    ]
    assert (rated[0]["unfamiliar"], rated[0]["malice"] > 0, rated[1]["score"]) == (True, True, None)


def test_a_model_of_another_method_is_refused(malsieve):
    assert "--method bigram" in malsieve("gibberish", "--model", "pe-starter", "abc", exit_code=2).stderr


def test_in_a_scan_names_are_notes_and_only_on_a_closer_look(launchers):
    program = launchers["t32"].read_bytes()
    renamed = program.replace(b".rdata\0\0", b"xkqjzvwp", 1) + b"http://qzkvjxwpfhg.example/"
    hosts = [{"domain": "time.windows.com"}, {"domain": "qzkvjxwpfhg.example"}]
    report = json.dumps({**cuckoo(), "network": {"domains": hosts}}).encode()

    def notes(scanned):
        assert scanned.verdict == "clean"
        return {item.name: item.detail for item in scanned.evidence if item.layer == "gibberish"}

    with Scanner(jobs=1, deep=True) as deep, Scanner(jobs=1) as usual:
        assert notes(deep.scan(program)) == notes(usual.scan(renamed)) == {}
        assert set(notes(deep.scan(renamed))) == {"gibberish-section", "gibberish-host"}
        assert notes(deep.scan(program.replace(b".rdata\0\0", b"xkqjzvw\x12", 1))) == {}  # data, not a name
        assert notes(deep.scan(report))["gibberish-host"].endswith("(1 of 2): qzkvjxwpfhg.example")
