"""The ASGI application."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files

from starlette import routing
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from malsieve.core.documents import encode_json
from malsieve.core.errors import MalsieveError
from malsieve.core.report import Report
from malsieve.core.text import valid_text
from malsieve.server.http import openapi, reviewing, scanning
from malsieve.server.http.access import Access, Gatekeeper
from malsieve.server.http.route import Route
from malsieve.server.service import Busy, Service, TooLarge

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(service: Service, gatekeeper: Gatekeeper) -> Starlette:
    def endpoint(route: Route) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            gatekeeper.admit(request, route.access)
            result = await route.handle(request, service)
            response = result if isinstance(result, Response) else _json(result)
            response.headers.update(_HEADERS)
            return response

        return answer

    api = [*scanning.routes, *reviewing.routes]
    routes = [routing.Route(r.path, endpoint(r), methods=[r.method]) for r in (*api, *_pages(api))]
    refusals = (HTTPException, MalsieveError, TooLarge, Busy, OSError, ClientDisconnect)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refusals, _refuse))


def _pages(api: list[Route]) -> list[Route]:
    def fixed(path: str, content: bytes, media_type: str) -> Route:
        async def send(request: Request, service: Service) -> Response:
            return Response(content, media_type=media_type)

        return Route("GET", path, Access.PUBLIC, send)

    static = files("malsieve.server.http") / "static"
    styles = (files("malsieve.pages") / "page.css").read_bytes() + (static / "review.css").read_bytes()
    return [
        fixed("/", (static / "review.html").read_bytes(), "text/html"),
        fixed("/review.css", styles, "text/css"),
        fixed("/review.js", (static / "review.js").read_bytes(), "text/javascript"),
        fixed("/docs", openapi.reference_page(api).encode(), "text/html"),
        fixed("/openapi.json", encode_json(openapi.document(api)), "application/json"),
    ]


async def _refuse(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return _problem(error.status_code, error.detail, error.headers)
        case TooLarge():
            return _problem(413, f"The body is over {error.most:,} bytes.")
        case Busy():
            return _problem(503, f"{error}.", {"Retry-After": "1"})
        case TimeoutError() | ClientDisconnect():
            return _problem(408, "The body came too slowly.", {"Connection": "close"})
        case MalsieveError() if request.url.path not in ("/scan", "/android/message"):
            return _problem(409, str(error))
    log.error("A request failed: %s", error)
    return _problem(500, str(error))


def _problem(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return _json(openapi.Problem(valid_text(message)), status, _HEADERS | dict(headers or {}))


def _json(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    content = value.to_json() if isinstance(value, Report) else encode_json(value)
    return Response(content, status, headers, "application/json")
