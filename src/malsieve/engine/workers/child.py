"""The main program of a worker process. `process` is the other end of its pipes.

It reads pickled (handler, items) pairs, where a handler of None means the last one again, and answers each
item with any number of PARTIAL and CLOCK messages and then one DONE or FAILED.
"""

import contextlib
import gc
import importlib
import os
import pickle
import sys
import threading
import time
from typing import Any

from malsieve.core.clock import CLOCK
from malsieve.core.errors import MalsieveError
from malsieve.engine.workers.handler import Handler

READY, DONE, PARTIAL, CLOCK_RUNS, FAILED = range(5)


def main() -> None:
    # Whatever a library reads or prints must not mix with the messages.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def send(kind: int, content: object = None) -> None:
        replies.write(pickle.dumps((kind, content), pickle.HIGHEST_PROTOCOL))
        replies.flush()

    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    gc.set_threshold(50_000)  # importing numba alone would set off hundreds of collections
    CLOCK.on_change = lambda running: send(CLOCK_RUNS, running)
    importlib.import_module("malsieve.engine.examiner")  # while the caller is still getting ready
    send(READY)
    handler: Handler[Any, Any]
    while requests.peek(1):
        new_handler, items = pickle.load(requests)
        if new_handler is not None:
            handler = new_handler
            _cap_memory(handler.limits.memory)
        for item in items:
            try:
                send(DONE, handler.handle(item, lambda partial: send(PARTIAL, partial)))
            except MalsieveError as error:
                send(FAILED, error)
    os._exit(0)


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _cap_memory(most: int) -> None:
    """Cap private writable memory. Address space will not do: yara-x reserves gigabytes of it."""
    if sys.platform != "win32":
        import resource

        with contextlib.suppress(ValueError):  # the system's own cap is lower
            resource.setrlimit(resource.RLIMIT_DATA, (most, resource.getrlimit(resource.RLIMIT_DATA)[1]))


if __name__ == "__main__":
    main()
