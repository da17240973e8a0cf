"""One description of each route, from which come its guard, its dispatch and its OpenAPI entry."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from starlette.requests import Request

from malsieve.server.http.access import Access
from malsieve.server.service import Service

Handler = Callable[[Request, Service], Awaitable[object]]
"""Returns a Response, or a value to send as JSON."""


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    access: Access
    handle: Handler
    takes: Any = None  # the type of a JSON body, or `bytes` for a file
    gives: Any = None  # the type of a JSON answer, or a media type
    parameters: Mapping[str, str] = field(default_factory=dict)


class Routes(list[Route]):
    def add(self, method: str, path: str, access: Access, **details: Any) -> Callable[[Handler], Handler]:
        """A decorator. The handler's docstring is the route's description."""

        def register(handle: Handler) -> Handler:
            self.append(Route(method, path, access, handle, **details))
            return handle

        return register
