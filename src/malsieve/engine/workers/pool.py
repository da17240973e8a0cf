"""Disposable workers: one that hangs, crashes or runs out of memory costs one item, and is replaced."""

import os
import queue
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any

from malsieve.core.errors import MalsieveError
from malsieve.core.limits import MIB
from malsieve.engine.workers.base import Item, Result, Workers
from malsieve.engine.workers.handler import Handler
from malsieve.engine.workers.process import WorkerProcess, cannot_start, new_worker

_Batch = tuple[Handler[Any, Any], Sequence[Any], Future[list[Any]]]

_STARTS_TRIED = 5


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool(Workers):
    """Workers start when there is work for them, and end with the pool."""

    batch_items = 64
    batch_bytes = MIB

    def __init__(self, jobs: int | None = None) -> None:
        if jobs is not None and jobs < 1:
            raise MalsieveError(f"jobs must be at least 1, not {jobs}.")
        self.jobs = jobs or usable_cores()
        self._hire()

    def _hire(self) -> None:
        self._crew = _Crew(self.jobs)
        self._dismiss = weakref.finalize(self, self._crew.dismiss)

    def submit(self, handler: Handler[Item, Result], items: Sequence[Item]) -> Future[list[Result]]:
        if self._crew.parent != os.getpid():  # a fork inherits the pool but none of its threads
            self._hire()
        future: Future[list[Result]] = Future()
        self._crew.add((handler, items, future))
        return future

    def close(self) -> None:
        self._dismiss()


class _Crew:
    """The threads that drive the workers. They hold no reference to the Pool, so it can be collected."""

    def __init__(self, most: int) -> None:
        self.parent = os.getpid()
        self._most = most
        self._batches: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
        self._workers: list[WorkerProcess | None] = []  # a place for each driving thread
        self._unfinished = 0
        self._lock = threading.RLock()
        self._dismissed = threading.Event()

    def add(self, batch: _Batch) -> None:
        with self._lock:
            self._refuse_if_dismissed()
            self._batches.put(batch)
            self._unfinished += 1
            if len(self._workers) < min(self._unfinished, self._most):
                if not self._workers:
                    threading.Thread(target=self._watch, daemon=True).start()
                self._workers.append(None)
                threading.Thread(target=self._drive, args=(len(self._workers) - 1,), daemon=True).start()

    def dismiss(self) -> None:
        if self.parent != os.getpid():
            return
        with self._lock:
            self._dismissed.set()
            for worker in self._workers:
                self._batches.put(None)
                if worker:
                    worker.kill()

    def _refuse_if_dismissed(self) -> None:
        if self._dismissed.is_set():
            raise MalsieveError("The scanner is closed.")

    def _watch(self) -> None:
        while not self._dismissed.wait(0.1):
            for worker in filter(None, self._workers):
                worker.kill_if_late()

    def _drive(self, place: int) -> None:
        while batch := self._batches.get():
            self._settle(place, *batch)
            del batch  # an idle thread must not keep its last results alive
        if worker := self._workers[place]:
            worker.close()

    def _settle(
        self, place: int, handler: Handler[Any, Any], items: Sequence[Any], future: Future[Any]
    ) -> None:
        is_wanted = future.set_running_or_notify_cancel()
        try:
            outcome: Any = self._run(place, handler, items) if is_wanted else None
        except Exception as error:
            outcome = error
        with self._lock:  # before the caller wakes, or its next item would start a needless worker
            self._unfinished -= 1
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        elif is_wanted:
            future.set_result(outcome)

    def _run(self, place: int, handler: Handler[Any, Any], items: Sequence[Any]) -> list[Any]:
        results: list[Any] = []
        false_starts = 0
        while rest := items[len(results) :]:
            answers = list(self._living_worker(place).run(handler, rest))
            self._refuse_if_dismissed()
            false_starts = 0 if answers else false_starts + 1
            if false_starts == _STARTS_TRIED:
                raise cannot_start()
            results += answers
        for result in results:
            if isinstance(result, MalsieveError):
                raise result
        return results

    def _living_worker(self, place: int) -> WorkerProcess:
        with self._lock:
            self._refuse_if_dismissed()
            worker = self._workers[place]
            if worker is None or not worker.is_alive:
                if worker:
                    worker.close()
                worker = self._workers[place] = new_worker()
            return worker
