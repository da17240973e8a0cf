"""Accepts clamd's clients, each in a thread, since asyncio cannot receive a passed descriptor."""

import contextlib
import socket
import threading
import time

from malsieve.server.clamd.conversation import Conversation
from malsieve.server.clamd.scans import error_line
from malsieve.server.clamd.wire import Wire
from malsieve.server.service import Service

_POLL_SECONDS = 0.25


def serve_clamd(listener: socket.socket, service: Service) -> None:
    """Returns once the service is stopping and every request in flight has its answer."""
    places = threading.Semaphore(service.terms.max_connections)

    def converse(connection: socket.socket) -> None:
        try:
            Conversation(Wire(connection, service), service).hold()
        finally:
            places.release()

    listener.settimeout(_POLL_SECONDS)
    while not service.stopping.is_set():
        try:
            connection, _ = listener.accept()
        except TimeoutError:
            continue
        except OSError:  # out of descriptors, or the client is gone already
            time.sleep(_POLL_SECONDS)
            continue
        if places.acquire(blocking=False):
            threading.Thread(target=converse, args=(connection,), daemon=True).start()
        else:
            _refuse(connection, service)
    listener.close()
    for _ in range(service.terms.max_connections):
        places.acquire()


def _refuse(connection: socket.socket, service: Service) -> None:
    """Without waiting to learn the client's framing, so the line ends in both terminators."""
    line = error_line(service.refusal()).encode() + b"\n\0"
    with connection, contextlib.suppress(OSError):
        connection.setblocking(False)
        connection.send(line)
        connection.recv(1 << 16)  # unread bytes would turn the close into a reset
