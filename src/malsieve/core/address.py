"""Where a server listens."""

import ipaddress
import os
import re
from typing import NamedTuple

from malsieve.core.errors import MalsieveError


class Tcp(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)


Address = Tcp | str
"""A `str` is the path of a Unix socket."""


def parse_address(text: str) -> Address:
    """`HOST:PORT`, `[IPV6]:PORT`, a port alone (on loopback), or else a socket's path."""
    found = re.fullmatch(r"(?:(?:\[(.+)\]|([^/\\:]*)):)?(\d+)", text)
    if found and int(found[3]) < 1 << 16:
        return Tcp(found[1] or found[2] or "127.0.0.1", int(found[3]))
    if "/" not in text and not text.endswith((".sock", ".socket", ".ctl")):
        raise MalsieveError(f"'{text}' is no address. Give HOST:PORT, or a socket's path such as ./{text}.")
    if os.name != "posix":
        raise MalsieveError("This system has no Unix sockets. Give HOST:PORT.")
    return text


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
