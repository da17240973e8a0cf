"""A client of clamd. Any answer but OK or a finding is a gap."""

import contextlib
import socket

from malsieve.core.address import Tcp, parse_address
from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import NOTHING, Finding, Layer
from malsieve.formats.sample import Data, Sample

_CONNECT_SECONDS = 3
_ANSWER_SECONDS = 100  # within our own default limit, so that the other layers' findings are kept


class ClamavLayer(Layer):
    name = "clamav"
    version = "upstream"
    order = 90
    streams = True
    sees_members = False  # it unpacks them itself

    def __init__(self, address: str) -> None:
        self._address = parse_address(address)

    def inspect(self, sample: Sample) -> Finding:
        try:
            answer = self._ask(sample.data).removeprefix("stream: ")
        except OSError as error:
            raise Unread("unreadable", f"the clamd at {self._address} did not answer: {error}") from error
        if answer == "OK":
            return NOTHING
        said = f"the clamd at {self._address} answered: {answer or 'nothing'}"
        if answer.startswith("Heuristics.Encrypted"):
            raise Unread("encrypted", said)
        if answer.startswith(("Heuristics.Limits", "INSTREAM size limit")):
            raise Unread("limit", said)
        if not answer.endswith(" FOUND"):
            raise Unread("unreadable", said)
        return Finding([Evidence(self.name, answer.removesuffix(" FOUND"), said, level=Level.MATCH)])

    def _ask(self, data: Data) -> str:
        with self._connect() as connection:
            connection.settimeout(_ANSWER_SECONDS)
            with contextlib.suppress(ConnectionError):  # past its size limit, it answers and hangs up
                connection.sendall(b"zINSTREAM\0")
                for start in range(0, len(data), MIB):
                    chunk = data[start : start + MIB]
                    connection.sendall(len(chunk).to_bytes(4, "big") + chunk)
                connection.sendall(bytes(4))
            answer = b""
            while b"\0" not in answer and len(answer) < 4096 and (more := connection.recv(4096)):
                answer += more
        return answer.partition(b"\0")[0].decode(errors="replace")

    def _connect(self) -> socket.socket:
        if isinstance(self._address, Tcp):
            connection = socket.create_connection(self._address, _CONNECT_SECONDS)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            return connection
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self._address)
        return connection
