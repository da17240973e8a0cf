import gzip
import importlib
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import types
import zipfile
from pathlib import Path

import pytest

from malsieve import Scanner

FOUND = "YARA.Marker.UNOFFICIAL FOUND"


def encrypted_zip():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("secret", os.urandom(64))
    data = bytearray(archive.getvalue())
    data[50] ^= 1  # with a right checksum, the flag alone would hide nothing
    data[6] |= 1
    data[data.rindex(b"PK\1\2") + 8] |= 1
    return bytes(data)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def public(server):
    folder = server.folder / "public"
    for name, text in {"a": "fine", "b": "bad-marker", "c\nforged: OK": "bad-marker"}.items():
        (folder / name).write_text(text)
    (folder / "escape").symlink_to(server.rules)
    return folder


@pytest.mark.parametrize(
    ("request_", "reply"),
    [
        (b"zPING\0", b"PONG\0"),
        (b"nPING\n", b"PONG\n"),
        (b"PING\r\n", b"PONG\n"),
        (b"PING", b"PONG\n"),
        (b"nSELFCHECK\n", b"DBUPTODATE\n"),
        (b"zRELOAD\0", b"RELOADING\0"),
        (b"POST / HTTP/1.1\r\n\r\nSHUTDOWN\n", b"UNKNOWN COMMAND\n"),
        (b"nSHUTDOWN\n", b"COMMAND UNAVAILABLE\n"),
        (b"zINSTREAM\0\xff\xff\xff\xff", b"INSTREAM size limit exceeded. ERROR\0"),
    ],
)
def test_commands_in_each_framing(server, request_, reply):
    assert server.ask(request_) == reply


@pytest.mark.parametrize(
    ("data", "reply"),
    [
        (b"", "OK"),
        (b"fine", "OK"),
        (b"x" * 3_000_000 + b"bad-marker", FOUND),
        (b"odd-marker", "Heuristics.Malsieve.yara.SUSP_Odd FOUND"),
        (encrypted_zip(), "Heuristics.Encrypted.Zip FOUND"),
        (
            gzip.compress(gzip.compress(gzip.compress(b"deep"))),
            "Heuristics.Limits.Exceeded.MaxRecursion FOUND",
        ),
        (gzip.compress(os.urandom(999))[:500], "Heuristics.Unread.Damaged FOUND"),
    ],
    ids=["empty", "clean", "large", "hint", "encrypted", "deep", "damaged"],
)
def test_nothing_unread_or_doubtful_passes_as_ok(server, data, reply):
    assert server.stream(data) == f"stream: {reply}"


def test_a_stream_may_be_split_anywhere(server):
    with server.connect() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for byte in b"zINSTREAM\0" + b"\0\0\0\4bad-" + b"\0\0\0\6marker" + bytes(4):
            connection.sendall(bytes([byte]))
            time.sleep(0.001)
        assert connection.recv(99).decode() == f"stream: {FOUND}\0"


def test_a_session_numbers_its_replies(server):
    commands = b"zIDSESSION\0zPING\0" + server.framed(b"bad-marker") + server.framed(b"fine") + b"zRELOAD\0"
    assert sorted(server.ask(commands).decode().split("\0")[:-1]) == [
        "1: PONG",
        f"2: stream: {FOUND}",
        "3: stream: OK",
        "4: Command invalid inside IDSESSION. ERROR",
    ]


def test_paths_over_tcp_stay_under_the_allowed_folder_and_names_stay_text(server, public):
    def scan(command, path, **options):
        return server.ask(f"n{command} {path}\n".encode(), **options).decode().splitlines()

    assert scan("CONTSCAN", public) == [f"{public}/b: {FOUND}", f"{public}/c\\nforged: OK: {FOUND}"]
    assert scan("SCAN", public) == [f"{public}/b: {FOUND}"]
    assert scan("SCAN", public / "a") == [f"{public}/a: OK"]
    assert "File path check failure" in scan("SCAN", public / "absent")[0]
    for outside in (server.rules, public / "escape", public / ".." / "rules.yar", "/absent"):
        assert scan("SCAN", outside) == [f"{outside}: Access denied. ERROR"]
    assert scan("SCAN", server.rules, unix=True) == [f"{server.rules}: {FOUND}"]


@pytest.mark.skipif(not shutil.which("clamdscan"), reason="needs clamdscan")
@pytest.mark.parametrize(
    "mode", [[], ["--stream"], ["--fdpass"], ["--fdpass", "--multiscan"], ["--multiscan"]]
)
def test_the_real_clamdscan(server, public, tmp_path, mode):
    (tmp_path / "clamd.conf").write_text(f"LocalSocket {server.socket}\n")
    command = ["clamdscan", "--config-file", tmp_path / "clamd.conf", *mode]
    clean, found = (
        subprocess.run([*command, p], capture_output=True, text=True) for p in (public / "a", public)
    )
    assert (clean.returncode, found.returncode) == (0, 1)
    assert f"{public}/b: {FOUND}" in found.stdout
    assert "Infected files: 2" in found.stdout


def test_the_python_client(server, public, eicar, monkeypatch):
    # It asks pkg_resources, which is no more, for its own version.
    stand_in = types.SimpleNamespace(get_distribution=lambda name: types.SimpleNamespace(version=""))
    monkeypatch.setitem(sys.modules, "pkg_resources", stand_in)
    clamd = importlib.import_module("clamd")
    client = clamd.ClamdNetworkSocket(port=server.port)
    assert (client.ping(), client.version()[:7], client.stats()[-4:]) == ("PONG", "ClamAV ", "END\n")
    assert client.instream(io.BytesIO(eicar + b" and a suffix")) == {
        "stream": ("FOUND", "Eicar-Test-Signature")
    }
    assert client.scan(str(public / "a")) == {str(public / "a"): ("OK", None)}
    with pytest.raises(clamd.BufferTooLongError):
        client.instream(io.BytesIO(bytes(12 << 20)))


def test_the_node_client(server, public):
    module = Path(__file__).parents[2] / ".cache" / "node_modules" / "clamscan"
    if not shutil.which("node") or not module.exists():
        pytest.skip("needs node, and: npm install --prefix .cache clamscan")
    script = """
        const [module, socket, folder] = process.argv.slice(1);
        new (require(module))().init({clamdscan: {socket, localFallback: false}}).then(async (client) => {
            const stream = await client.scanStream(require("fs").createReadStream(`${folder}/b`));
            const file = await client.isInfected(`${folder}/a`);
            console.log(JSON.stringify([stream.viruses, file.isInfected, await client.getVersion()]));
        })"""
    done = subprocess.run(
        ["node", "-e", script, module, server.socket, public], capture_output=True, check=True
    )
    viruses, is_infected, version = json.loads(done.stdout)
    assert (viruses, is_infected, version[:6]) == (["YARA.Marker.UNOFFICIAL"], False, "ClamAV")


def test_an_upstream_is_one_more_layer_and_a_gap_when_down(server):
    with Scanner(upstream=server.socket) as scanner:
        assert [(e.layer, e.name) for e in scanner.scan(b"bad-marker").evidence] == [
            ("clamav", FOUND.split()[0])
        ]
        assert scanner.scan(b"fine").verdict == "clean"
        assert [gap.reason for gap in scanner.scan(bytes(9 << 20)).gaps] == ["limit"]
    with Scanner(upstream=str(server.folder / "down.sock")) as scanner:
        assert scanner.scan(b"fine").verdict == "incomplete"


@pytest.mark.skipif(not shutil.which("clamd"), reason="needs clamd")
def test_a_real_clamd_upstream(server, tmp_path):
    (tmp_path / "own.ndb").write_text(f"Own.Marker:0:*:{b'upstream-marker'.hex()}\n")
    address = server.folder / "real.sock"
    (tmp_path / "clamd.conf").write_text(
        f"LocalSocket {address}\nDatabaseDirectory {tmp_path}\nForeground yes\n"
    )
    with subprocess.Popen(["clamd", "-c", tmp_path / "clamd.conf"], stdout=subprocess.DEVNULL) as clamd:
        try:
            with Scanner(upstream=str(address)) as scanner:
                until(lambda: scanner.scan(b"some fine text").verdict == "clean")
                assert scanner.scan(b"an upstream-marker").evidence[0].name == "Own.Marker.UNOFFICIAL"
        finally:
            clamd.kill()


def test_limits_updates_and_shutdown(serving):
    with serving("--fail-on", "malicious", "--max-connections", "3", "--client-seconds", "2") as server:
        assert server.stream(b"odd-marker") == "stream: OK"

        silent = [server.connect(unix=True) for _ in range(3)]
        with server.connect(unix=True) as one_too_many:
            assert b"busy" in one_too_many.recv(99)
        silent.append(socket.create_connection(("127.0.0.1", server.http_port)))
        assert [connection.recv(99) for connection in silent[:3]] == [b"COMMAND READ TIMED OUT\n"] * 3
        assert silent[3].recv(99) == b""
        for connection in silent:
            connection.close()

        server.rules.write_text('rule Newer { strings: $a = "new-marker" condition: $a }')
        until(lambda: "Newer" in server.stream(b"new-marker"))
        server.rules.write_text("rule Broken {")
        until(lambda: "no usable rule" in str(server.http.get("/health").json()["update_error"]))
        workers = subprocess.run(["pgrep", "-P", str(server.process.pid)], capture_output=True).stdout.split()
        assert len(workers) == 1
        os.kill(int(workers[0]), signal.SIGKILL)
        until(lambda: "Newer" in server.stream(b"new-marker"))

        with server.connect() as in_flight:
            request = server.framed(b"new-marker")
            in_flight.sendall(request[:-6])
            assert server.ask(b"PING") == b"PONG\n"  # so the first has been accepted
            server.process.terminate()
            time.sleep(0.6)
            in_flight.sendall(request[-6:])
            assert b"Newer" in in_flight.recv(99)
        assert server.process.wait(60) == 0
        assert not Path(server.socket).exists()


def test_ctrl_c_stops_the_server_and_removes_its_socket(serving):
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    try:
        with serving() as server:
            assert server.ask(b"PING") == b"PONG\n"
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(60) == 130
            assert not Path(server.socket).exists()
    finally:
        signal.signal(signal.SIGINT, earlier)
