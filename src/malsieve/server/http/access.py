"""Who may call what."""

import hmac
import secrets
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from malsieve.core.address import is_loopback
from malsieve.core.errors import MalsieveError
from malsieve.core.files import replacing


class Access(Enum):
    PUBLIC = "no token"  # the same for every server, so it gives nothing away
    LOCAL = "the token, unless the server listens on loopback"
    PRIVATE = "the token"


@dataclass(frozen=True)
class Gatekeeper:
    token: str
    is_local: bool  # whether only this machine can connect

    def admit(self, request: Request, access: Access) -> None:
        """A web page cannot know the token, so a request that has it needs no further proof."""
        if self._has_token(request):
            return
        host = request.headers.get("host", "")
        if self.is_local and not is_loopback(_host_name(host)):  # DNS rebinding, or a proxy to the world
            raise HTTPException(403, "Under this host name, the server takes only requests with the token.")
        origin = request.headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            raise HTTPException(403, "Requests from other web pages are refused.")
        if access is Access.PRIVATE or (access is Access.LOCAL and not self.is_local):
            detail = "This needs the server's token, as 'Authorization: Bearer TOKEN'."
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    def _has_token(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), self.token.encode())


def read_token(file: Path) -> str:
    if not (token := file.read_text(encoding="utf-8-sig").strip()):
        raise MalsieveError(f"{file} holds no token.")
    return token


def new_token() -> str:
    return secrets.token_urlsafe(32)


def own_token_file(home: Path) -> Path:
    """A random token that only this user can read, made on first use."""
    file = home / "server-token"
    if not file.exists():
        with suppress(FileExistsError), replacing(file, exclusive=True) as scratch:
            scratch.touch(0o600)
            scratch.write_text(f"{new_token()}\n")
    return file


def _host_name(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""
