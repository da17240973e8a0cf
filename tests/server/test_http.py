import hashlib
import stat

import pytest
from prometheus_client.parser import text_string_to_metric_families

from malsieve.cli.commands.serve import _gatekeeper
from malsieve.core.address import Tcp
from malsieve.server.http.access import own_token_file, read_token


def test_a_body_and_a_form_give_the_same_report(server):
    data = b"x" * 2_000_000 + b"bad-marker"
    body = server.http.post("/scan", params={"name": "caf\xe9.txt"}, content=data).json()
    form = server.http.post("/scan", files={"file": ("caf\xe9.txt", data)}).json()
    assert body == form
    assert (body["path"], body["verdict"], body["sha256"]) == (
        "caf\xe9.txt",
        "malicious",
        hashlib.sha256(data).hexdigest(),
    )


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"content": bytes(5 << 20)}, 413),
        ({"content": iter([bytes(1 << 20)] * 5)}, 413),
        ({"files": [("file", b"fine"), ("file", b"bad-marker")]}, 400),
        ({"content": b"--x\r\n\r\ncut", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400),
        ({"content": b"junk", "headers": {"Content-Type": "multipart/form-data"}}, 400),
        ({"content": b"junk", "headers": {"Content-Encoding": "br"}}, 415),
        ({"content": b"fine", "headers": {"Origin": "http://other.example"}}, 403),
        ({"content": b"fine", "headers": {"Origin": "null"}}, 403),
        ({"content": b"fine", "headers": {"Host": "rebound.example"}}, 403),
    ],
)
def test_refusals_say_why(server, request_, status):
    response = server.http.post("/scan", **request_)
    assert (response.status_code, list(response.json())) == (status, ["error"])


def test_every_route_but_scanning_and_status_needs_the_token(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    wrong = {"Authorization": "Bearer wrong"}
    unguarded = {
        path
        for path, methods in paths.items()
        for method in methods
        if server.http.request(method, path, headers=wrong).status_code != 401
    }
    assert unguarded == {"/scan", "/android/message", "/health", "/metrics"}
    assert all(f" {path}<" in server.http.get("/docs").text for path in paths)


def test_off_loopback_it_will_not_start_without_a_token(malsieve):
    assert "--token-file" in malsieve("serve", "--http", "0.0.0.0:0", exit_code=2).stderr


def test_the_servers_own_token_is_private_and_lasting(home):
    file = own_token_file(home)
    assert len(read_token(file)) > 40
    assert read_token(own_token_file(home)) == read_token(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_store_that_cannot_be_written_still_gives_a_token(home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("MALSIEVE_HOME", str(home / "file" / "store"))
    monkeypatch.delenv("MALSIEVE_TOKEN", raising=False)
    gatekeeper, place = _gatekeeper(Tcp("127.0.0.1", 0), None)
    assert len(gatekeeper.token) > 40
    assert "read-only" in place


def test_a_label_applies_to_the_next_scan_until_it_is_taken_back(server):
    sha256 = server.http.post("/scan", content=b"labelled").json()["sha256"]
    label = {"sha256": sha256, "label": "malicious"}
    server.http.post("/labels", json=label, headers=server.authorised).raise_for_status()
    assert server.http.get("/labels", headers=server.authorised).json() == [label]
    assert "FOUND" in server.stream(b"labelled")
    server.http.delete(f"/labels/{sha256}", headers=server.authorised).raise_for_status()
    assert server.stream(b"labelled") == "stream: OK"
    assert (
        server.http.post("/labels", json=label | {"label": "meh"}, headers=server.authorised).status_code
        == 400
    )


def test_health_and_metrics(server):
    def malicious_count():
        families = {
            family.name: family for family in text_string_to_metric_families(server.http.get("/metrics").text)
        }
        assert "malsieve_drift_alarm" in families
        return next(
            s.value for s in families["malsieve_scans"].samples if s.labels == {"verdict": "malicious"}
        )

    before = malicious_count()
    server.http.post("/scan", content=b"bad-marker")
    assert malicious_count() == before + 1
    health = server.http.get("/health").json()
    assert (health["status"], "ember-pe" in health["missing"], "yara" in health["layers"]) == (
        "degraded",
        True,
        True,
    )


def test_an_android_message_is_scored_and_a_wrong_one_refused(server):
    from malsieve.core.features import Features
    from malsieve.detectors.android_message import compose

    message = compose(Features(tokens=["permission:android.permission.internet"]))
    assert 0 <= server.http.post("/android/message", content=message).json()["score"] <= 1
    for wrong in (message[:-1], b"fine"):
        assert server.http.post("/android/message", content=wrong).status_code == 422
