"""A real `malsieve serve` on ports of the system's choosing."""

import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

TOKEN = "a-token-for-tests"
RULES = """
    rule Marker { strings: $a = "bad-marker" condition: $a }
    rule SUSP_Odd { strings: $a = "odd-marker" condition: $a }
"""


class Server:
    def __init__(self, folder, *options):
        self.folder, self.home, self.rules = folder, folder / "home", folder / "rules.yar"
        self.socket = str(folder / "clamd.sock")
        self.rules.write_text(RULES)
        addresses = ("--clamd", "127.0.0.1:0", "--clamd", self.socket, "--http", "127.0.0.1:0")
        self.process = subprocess.Popen(
            [sys.executable, "-m", "malsieve", "serve", *addresses, "--rules", self.rules, "-j1", *options],
            env=os.environ | {"MALSIEVE_HOME": str(self.home), "MALSIEVE_TOKEN": TOKEN},
            stderr=subprocess.PIPE,
            text=True,
        )
        log = ""
        while "Ready" not in log:
            log += (line := self.process.stderr.readline())
            assert line, log
        self.port, self.http_port = map(int, re.findall(r"127\.0\.0\.1:(\d+)", log))
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        self.token, self.authorised = TOKEN, {"Authorization": f"Bearer {TOKEN}"}

    def connect(self, unix=False):
        connection = socket.socket(socket.AF_UNIX if unix else socket.AF_INET)
        connection.settimeout(120)
        connection.connect(self.socket if unix else ("127.0.0.1", self.port))
        return connection

    def ask(self, request, unix=False):
        """All that the server sends before it hangs up."""
        with self.connect(unix) as connection, connection.makefile("rb") as replies:
            connection.sendall(request)
            return replies.read()

    @staticmethod
    def framed(data):
        return b"zINSTREAM\0" + len(data).to_bytes(4, "big") + data + (bytes(4) if data else b"")

    def stream(self, data):
        return self.ask(self.framed(data)).decode().removesuffix("\0")


@pytest.fixture(scope="session")
def serving():
    if os.name != "posix":
        pytest.skip("needs Unix sockets")

    @contextmanager
    def start(*options, prepare=lambda folder: None):
        with tempfile.TemporaryDirectory() as folder:  # short enough for a socket's path
            prepare(Path(folder))
            server = Server(Path(folder).resolve(), *(option.format(folder) for option in options))
            try:
                yield server
            finally:
                server.http.close()
                server.process.terminate()
                _, log = server.process.communicate(timeout=60)
            assert "Traceback" not in log, log

    return start


@pytest.fixture(scope="session")
def server(serving):
    options = ("--allow-path", "{}/public", "--max-upload", "4M", "--max-depth", "2")
    with serving(*options, prepare=lambda folder: (folder / "public").mkdir()) as running:
        yield running
