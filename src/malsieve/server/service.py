"""What the servers share: the Scanner, the terms that clients get, and the count of their load."""

import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from malsieve.core.limits import GIB
from malsieve.core.report import Report, Verdict
from malsieve.engine.scanner import Scanner
from malsieve.engine.source import Source, Upload
from malsieve.server.updates import LiveScanner

_UPLOADS_HELD = 4  # of the largest size, for all clients together
_SLOWEST_BYTES_PER_SECOND = 50_000


class Busy(Exception):
    """The server is at a limit."""

    def __str__(self) -> str:
        return "The server is busy; try again"


class TooLarge(Exception):
    """An upload is past a size limit."""

    def __init__(self, most: int) -> None:
        self.most = most


@dataclass(frozen=True)
class Terms:
    fail_on: Verdict = Verdict.INCOMPLETE
    max_upload: int = GIB
    max_connections: int = 200  # for each address
    client_seconds: float = 30
    allowed_paths: Sequence[Path] = ()

    def seconds_to_send(self, size: int) -> float:
        """A client that trickles its bytes must not hold its place for ever."""
        return self.client_seconds + size / _SLOWEST_BYTES_PER_SECOND


class Service:
    def __init__(self, live: LiveScanner, terms: Terms) -> None:
        self.live, self.terms = live, terms
        self.stopping = threading.Event()
        self.verdicts: Counter[Verdict] = Counter()
        self.unsure = self.refusals = self.scanning = self.bytes_held = self.timed = 0
        self.seconds = 0.0
        self._counting = threading.Lock()

    def submit(self, source: Source) -> Future[Report]:
        scanner, started = self.live.scanner, time.perf_counter()

        def finish(scanned: Future[Report], in_use: Scanner = scanner) -> None:
            """Holds the Scanner, which an update would otherwise end in mid-scan."""
            with self._counting:
                self.scanning -= 1
                self.timed += 1
                self.seconds += time.perf_counter() - started
            if not scanned.exception():
                self.count(scanned.result())

        future = scanner.submit(source)
        with self._counting:
            self.scanning += 1
        future.add_done_callback(finish)
        return future

    def count(self, report: Report) -> Report:
        is_unsure = any(part.unsure for part in report.walk())
        with self._counting:
            self.verdicts[report.verdict] += 1
            self.unsure += is_unsure
        return report

    def refusal(self) -> Busy:
        with self._counting:
            self.refusals += 1
        return Busy()

    def hold(self, size: int) -> None:
        """Account for uploaded bytes, or with a negative size give them back."""
        with self._counting:
            if self.bytes_held + size <= _UPLOADS_HELD * max(self.terms.max_upload, GIB):
                self.bytes_held += size
                return
        raise self.refusal()


class MeteredUpload(Upload):
    """Raises TooLarge past one client's limit, and Busy past that of all together."""

    def __init__(self, name: str, service: Service) -> None:
        super().__init__(name)
        self._service = service

    def expect(self, more: int) -> None:
        if self.size + more > self._service.terms.max_upload:
            raise TooLarge(self._service.terms.max_upload)

    def write(self, chunk: bytes) -> None:
        self.expect(len(chunk))
        self._service.hold(len(chunk))
        super().write(chunk)

    def close(self) -> None:
        self._service.hold(-self.size)
        super().close()
