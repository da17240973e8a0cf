"""Fetching a file without ever hanging."""

import os
import queue
import re
import threading
import time
from collections.abc import Iterator

from malsieve.core.errors import MalsieveError

PATIENCE = 15.0  # seconds of silence
_LONGEST = 600  # seconds in all
_CHUNK = 1 << 16


def is_offline() -> bool:
    return os.environ.get("MALSIEVE_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")


def download(url: str, most: int, first_answer: float = PATIENCE) -> Iterator[bytes]:
    """The body in chunks, refused past `most` bytes."""
    if is_offline():
        raise MalsieveError("MALSIEVE_OFFLINE forbids downloads")
    if "@" in url.partition("://")[2].partition("/")[0] or not re.fullmatch("[!-~]+", url):
        raise MalsieveError("the address has a password, or characters that need percent-encoding")
    # A socket's timeout does not cover the name look-up, so the request runs in a thread that we can abandon.
    arrivals: queue.Queue[bytes | Exception] = queue.Queue()
    threading.Thread(target=_fetch, args=(url, most, arrivals), daemon=True).start()
    wait = first_answer
    while True:
        try:
            arrival = arrivals.get(timeout=wait)
        except queue.Empty:
            raise MalsieveError(f"no answer in {wait:g} s") from None
        if isinstance(arrival, Exception):
            raise MalsieveError(str(getattr(arrival, "reason", arrival))) from arrival
        if not arrival:
            return
        wait = PATIENCE
        yield arrival


def _fetch(url: str, most: int, arrivals: "queue.Queue[bytes | Exception]") -> None:
    from urllib.request import urlopen

    deadline = time.monotonic() + _LONGEST
    try:
        with urlopen(url, timeout=PATIENCE) as response:
            while chunk := response.read1(_CHUNK):
                if (most := most - len(chunk)) < 0:
                    raise ValueError("the file is larger than it can be")
                if time.monotonic() > deadline:
                    raise TimeoutError(f"not done after {_LONGEST} s")
                arrivals.put(chunk)
        arrivals.put(b"")
    except Exception as error:
        arrivals.put(error)
