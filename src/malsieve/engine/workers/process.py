"""One worker process, as its parent sees it.

It is a plain subprocess: `multiprocessing` refuses to start inside a daemonic process, such as a Celery or
Dask worker, and runs a script with no main guard a second time.
"""

import contextlib
import math
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import IO, Any, cast

from malsieve.core.errors import MalsieveError
from malsieve.core.report import Gap
from malsieve.engine.workers import child
from malsieve.engine.workers.handler import Handler

_SET_UP_SECONDS = 600  # the most that starting, loading or compiling may take
_GRACE_SECONDS = 1  # lets a worker that is only slow stop by itself, and report what it has
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class WorkerProcess:
    """Used by one thread, apart from `kill` and `kill_if_late`."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            # -P: the working folder may be the one under scan, so nothing is imported from it.
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if os.environ.get("MALSIEVE_DEBUG") else subprocess.DEVNULL,
            env=_environment(),
            start_new_session=True,  # Ctrl-C is for the parent, which then ends its workers
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._handler: object = None
        self._deadline = math.inf
        self._timed_out = False
        self._has_started = False

    @property
    def is_alive(self) -> bool:
        return not self._timed_out and self._process.poll() is None

    def run(self, handler: Handler[Any, Any], items: Sequence[Any]) -> Iterator[Any]:
        """A result or a MalsieveError for each item, up to and with the one that ends this worker."""
        try:
            if not self._has_started:
                self._deadline = time.monotonic() + _SET_UP_SECONDS
                self._has_started = pickle.load(self._replies)[0] == child.READY
            self._deadline = time.monotonic() + handler.limits.seconds + _GRACE_SECONDS
            pickle.dump((None if handler is self._handler else handler, items), self._requests)
            self._requests.flush()
        except _BROKEN_PIPE:
            self.close()
            return
        self._handler = handler
        for item in items:
            kept: list[Any] = []
            try:
                yield self._await_result(handler.limits.seconds + _GRACE_SECONDS, kept)
            except _BROKEN_PIPE:
                self.close()
                yield handler.salvage(item, self._cause_of_death(handler.limits.seconds), kept)
                return
        self._deadline = math.inf

    def _await_result(self, seconds_left: float, kept: list[Any]) -> Any:
        self._deadline = time.monotonic() + seconds_left
        while True:
            kind, content = pickle.load(self._replies)
            if kind == child.PARTIAL:
                kept.append(content)
            elif kind != child.CLOCK_RUNS:
                return content
            elif content:
                self._deadline = time.monotonic() + seconds_left
            else:
                seconds_left = self._deadline - time.monotonic()
                self._deadline = time.monotonic() + _SET_UP_SECONDS

    def _cause_of_death(self, seconds: float) -> Gap:
        if self._timed_out:
            return Gap("timeout", f"not finished in {seconds:g} s (--max-seconds)")
        return Gap("crash", f"its worker process died with status {self._process.returncode}")

    def kill_if_late(self) -> None:
        if time.monotonic() > self._deadline:
            self._timed_out = True
            self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._replies.close()
        with contextlib.suppress(OSError):  # a request that nobody will read
            self._requests.close()


_started_ahead: list[WorkerProcess] = []


def start_ahead() -> None:
    """For a command that will need a worker: it then starts up while the command does."""
    _started_ahead.append(WorkerProcess())


def new_worker() -> WorkerProcess:
    return _started_ahead.pop() if _started_ahead else WorkerProcess()


def cannot_start() -> MalsieveError:
    return MalsieveError(
        f"No worker process would start with {sys.executable}. Set MALSIEVE_DEBUG=1 to see why."
    )


def _environment() -> dict[str, str]:
    return os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, map(str, sys.path))),
        # The pool is the parallelism.
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
    }
