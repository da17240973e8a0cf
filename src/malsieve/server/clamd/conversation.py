"""The commands of one clamd client, alone or in a session."""

import contextlib
import itertools
import logging
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from malsieve.core.errors import MalsieveError
from malsieve.server import clamav_words
from malsieve.server.clamd import scans
from malsieve.server.clamd.wire import Command, Wire
from malsieve.server.service import Busy, MeteredUpload, Service, TooLarge

log = logging.getLogger(__name__)

_PATH_SCANS = ("SCAN", "CONTSCAN", "MULTISCAN", "ALLMATCHSCAN")
_IN_SESSION = ("SCAN", "INSTREAM", "FILDES", "VERSION", "VERSIONCOMMANDS", "PING", "STATS")
_COMMANDS = (
    "SCAN QUIT RELOAD PING CONTSCAN VERSIONCOMMANDS VERSION END SHUTDOWN MULTISCAN FILDES STATS "
    "IDSESSION INSTREAM ALLMATCHSCAN SELFCHECK"
)
_TOO_LARGE = "INSTREAM size limit exceeded. ERROR"
_MOST_AT_ONCE = 16  # of one session's commands; the rest wait in the client's socket

Reply = str | tuple[str, ...]


class Conversation:
    def __init__(self, wire: Wire, service: Service) -> None:
        self._wire, self._service = wire, service
        self._prefix = ""  # of the reply to the command being read

    def hold(self) -> None:
        with contextlib.closing(self._wire), contextlib.suppress(EOFError, OSError):
            try:
                command = self._wire.read_command()
                if command.name == "IDSESSION":
                    self._hold_session()
                else:
                    self._send(self._accept(command))
            except TimeoutError:
                self._wire.reply("COMMAND READ TIMED OUT")
            except (TooLarge, Busy, OSError) as error:
                self._wire.reply(self._prefix + _error_reply(error))
                self._wire.linger()

    def _hold_session(self) -> None:
        places = threading.Semaphore(_MOST_AT_ONCE)
        pending: set[Future[None]] = set()

        def finish(answered: Future[None]) -> None:
            pending.discard(answered)
            places.release()

        with ThreadPoolExecutor(_MOST_AT_ONCE) as threads:
            for number in itertools.count(1):
                places.acquire()
                self._prefix = f"{number}: "
                command = self._wire.read_command(is_busy=lambda: bool(pending))
                if command.name == "END":
                    return
                if command.name not in _IN_SESSION:
                    self._wire.reply(f"{self._prefix}Command invalid inside IDSESSION. ERROR")
                    return
                pending.add(answering := threads.submit(self._send, self._accept(command), self._prefix))
                answering.add_done_callback(finish)
                if self._service.stopping.is_set():
                    return

    def _accept(self, command: Command) -> Iterable[Reply]:
        """Read all that belongs to the command. The slow part happens as the replies are drawn."""
        if command.name == "INSTREAM":
            upload = MeteredUpload("stream", self._service)
            try:
                self._wire.read_stream(upload)
            except BaseException:
                upload.close()
                raise
            return scans.scan_upload(self._service, upload)
        if command.name == "FILDES" and self._wire.is_local:
            return scans.scan_descriptor(self._service, self._wire.read_descriptor())
        if command.name in _PATH_SCANS and command.argument:
            return scans.scan_path(self._service, *command, is_trusted=self._wire.is_local)
        return self._housekeeping(command.name)

    def _housekeeping(self, name: str) -> Iterator[Reply]:
        live = self._service.live
        match name:
            case "PING":
                yield "PONG"
            case "VERSION" | "VERSIONCOMMANDS":
                version = f"{clamav_words.engine_version()}/{live.generation}/{time.ctime(live.loaded_at)}"
                yield version if name == "VERSION" else f"{version}| COMMANDS: {_COMMANDS}"
            case "SELFCHECK" if live.is_current:
                yield "DBUPTODATE"
            case "RELOAD" | "SELFCHECK":
                live.update_soon()
                yield "RELOADING"
            case "STATS":
                yield self._stats()
            case "SHUTDOWN" | "QUIT" if self._wire.is_local:
                self._service.stopping.set()
            case "SHUTDOWN" | "QUIT" | "FILDES":
                yield "COMMAND UNAVAILABLE"
            case _:
                yield "UNKNOWN COMMAND"

    def _stats(self) -> Reply:
        jobs, scanning = self._service.live.scanner.jobs, self._service.scanning
        memory = " ".join(f"{kind} N/A" for kind in ("heap", "mmap", "used", "free", "releasable"))
        return (
            "POOLS: 1",
            "",
            "STATE: VALID PRIMARY",
            f"THREADS: live {jobs}  idle {max(jobs - scanning, 0)} max {jobs} idle-timeout 30",
            f"QUEUE: {max(scanning - jobs, 0)} items",
            "",
            f"MEMSTATS: {memory} pools 1 pools_used 0.000M pools_total 0.000M",
            "END",
        )

    def _send(self, replies: Iterable[Reply], prefix: str = "") -> None:
        for reply in _never_failing(replies):
            first, *rest = (reply,) if isinstance(reply, str) else reply
            self._wire.reply(prefix + first, *rest)


def _never_failing(replies: Iterable[Reply]) -> Iterator[Reply]:
    try:
        yield from replies
    except Exception as error:
        yield _error_reply(error)


def _error_reply(error: Exception) -> str:
    if isinstance(error, TooLarge):
        return _TOO_LARGE
    if not isinstance(error, Busy | ConnectionError):
        log.error("A request failed: %s", error, exc_info=not isinstance(error, MalsieveError | OSError))
    return scans.error_line(error)
