"""The clock that a file's time limit runs on. It stands still while a process loads or compiles."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self) -> None:
        self.on_change: Callable[[bool], None] = lambda running: None
        self._pauses = 0
        self._paused_at = 0.0
        self._time_paused = 0.0

    def now(self) -> float:
        return time.monotonic() - self._time_paused

    def pause(self) -> None:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = time.monotonic()
            self.on_change(False)

    def resume(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._time_paused += time.monotonic() - self._paused_at
            self.on_change(True)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For one-off set-up, which is not the fault of the file that happens to come first."""
        self.pause()
        try:
            yield
        finally:
            self.resume()


CLOCK = Clock()
