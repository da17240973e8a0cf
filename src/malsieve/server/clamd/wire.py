"""One client's connection: commands in their three framings, streams, and passed descriptors."""

import contextlib
import os
import re
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from malsieve.core.text import printable, valid_text
from malsieve.server.service import MeteredUpload, Service

_LONGEST_COMMAND = 8192
_RECEIVED_AT_ONCE = 1 << 18
_MOST_DESCRIPTORS = 16
_POLL_SECONDS = 0.25  # how soon an idle connection notices that the server is stopping
_LINGER_SECONDS = 5
_TERMINATORS = {b"z": b"\0", b"n": b"\n"}


class Command(NamedTuple):
    name: str
    argument: str


class Wire:
    """Raises TimeoutError for a client that is too slow, and EOFError for one that is gone."""

    def __init__(self, connection: socket.socket, service: Service) -> None:
        self.is_local = connection.family not in (socket.AF_INET, socket.AF_INET6)
        self._socket, self._terms, self._stopping = connection, service.terms, service.stopping
        self._buffer = b""
        self._descriptors: deque[int] = deque()
        self._terminator = b"\n"
        self._sending = threading.Lock()
        connection.settimeout(_POLL_SECONDS)

    def read_command(self, is_busy: Callable[[], bool] = lambda: False) -> Command:
        """While `is_busy`, the client is waiting for us, and is not idle."""
        deadline = time.monotonic() + self._terms.client_seconds
        while (line := self._take_line()) is None:
            if not self._receive():
                if is_busy():
                    deadline = time.monotonic() + self._terms.client_seconds
                elif self._stopping.is_set() and not self._buffer:
                    raise EOFError
            _check(deadline)
        name, _, argument = os.fsdecode(line).partition(" ")
        return Command(name, argument)

    def read_stream(self, upload: MeteredUpload) -> None:
        """Chunks, each after its length in four bytes, up to one of no length."""
        started = heard = time.monotonic()
        missing = 0  # of the chunk in hand
        while (missing := self._take_chunks(upload, missing)) >= 0:
            if self._receive():
                heard = time.monotonic()
            _check(
                min(heard + self._terms.client_seconds, started + self._terms.seconds_to_send(upload.size))
            )

    def read_descriptor(self) -> int | None:
        """It comes with one byte of no meaning. The caller closes it."""
        deadline = time.monotonic() + self._terms.client_seconds
        while not self._buffer:
            self._receive()
            _check(deadline)
        self._buffer = self._buffer[1:]
        return self._descriptors.popleft() if self._descriptors else None

    def reply(self, *lines: str) -> None:
        """One reply, of one line or several. No file's name can end it, or add a line to it."""
        data = memoryview(
            "\n".join(printable(valid_text(line)) for line in lines).encode() + self._terminator
        )
        deadline = time.monotonic() + self._terms.client_seconds
        with self._sending:
            while data:
                _check(deadline)
                with contextlib.suppress(TimeoutError):
                    data = data[self._socket.send(data) :]

    def linger(self) -> None:
        """Let a client finish sending. Hanging up on it would cost it the reply."""
        self._socket.shutdown(socket.SHUT_WR)
        deadline = time.monotonic() + _LINGER_SECONDS
        while time.monotonic() < deadline:
            self._buffer = b""
            self._receive()

    def close(self) -> None:
        self._socket.close()
        for descriptor in self._descriptors:
            os.close(descriptor)

    def _take_line(self) -> bytes | None:
        if not self._buffer:
            return None
        if terminator := _TERMINATORS.get(self._buffer[:1]):
            self._terminator = terminator
            line, found, rest = self._buffer[1:].partition(terminator)
            if not found:
                return b"" if len(line) > _LONGEST_COMMAND else None
        else:  # with no prefix, the end of the packet ends the command too
            line, rest = [*re.split(b"[\n\0]", self._buffer, maxsplit=1), b""][:2]
        self._buffer = rest
        return line.removesuffix(b"\r") if self._terminator == b"\n" else line

    def _take_chunks(self, upload: MeteredUpload, missing: int) -> int:
        """Empty the buffer into the upload. Returns what the last chunk still lacks, or -1 at the end."""
        buffer, at, pieces = self._buffer, 0, []
        while True:
            pieces.append(piece := buffer[at : at + missing])
            at, missing = at + len(piece), missing - len(piece)
            if missing or at + 4 > len(buffer):
                break
            at, missing = at + 4, int.from_bytes(buffer[at : at + 4], "big")
            if not missing:
                missing = -1
                break
        self._buffer = buffer[at:]
        upload.write(b"".join(pieces))
        upload.expect(missing)
        return missing

    def _receive(self) -> bool:
        """Whether anything came within a short while."""
        try:
            if self.is_local:
                data, descriptors, _, _ = socket.recv_fds(self._socket, _RECEIVED_AT_ONCE, 1)
                self._descriptors.extend(descriptors)
            else:
                data = self._socket.recv(_RECEIVED_AT_ONCE)
        except TimeoutError:
            return False
        if not data or len(self._descriptors) > _MOST_DESCRIPTORS:
            raise EOFError
        self._buffer += data
        return True


def _check(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise TimeoutError
