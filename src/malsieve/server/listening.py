"""Listening sockets."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from malsieve.core.address import Address, Tcp
from malsieve.core.errors import MalsieveError

_BACKLOG = 512


@contextmanager
def listening(address: Address, mode: int = 0o660) -> Iterator[socket.socket]:
    """`mode` is that of a Unix socket's file."""
    try:
        listener = _tcp(address) if isinstance(address, Tcp) else _unix(Path(address), mode)
    except OSError as error:
        raise MalsieveError(f"Cannot listen on {address}: {error.strerror or error}.") from error
    try:
        yield listener
    finally:
        listener.close()
        if isinstance(address, str):
            Path(address).unlink(missing_ok=True)


def address_of(listener: socket.socket) -> Address:
    """With the port that the system chose, where it was asked for port 0."""
    name = listener.getsockname()
    return name if isinstance(name, str) else Tcp(*name[:2])


def _tcp(address: Tcp) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)  # connections inherit it
    return listener


def _unix(path: Path, mode: int) -> socket.socket:
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:  # left by a server that was killed
                path.unlink()
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(mode)
    listener.listen(_BACKLOG)
    return listener
