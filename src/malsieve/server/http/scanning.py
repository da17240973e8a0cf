"""Routes that scan, and that say how the server is."""

import asyncio
from contextlib import closing
from typing import Literal

import msgspec
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from malsieve.core.report import Report
from malsieve.engine.source import Source
from malsieve.formats.identify import identify
from malsieve.server.http import bodies, metrics
from malsieve.server.http.access import Access
from malsieve.server.http.route import Routes
from malsieve.server.service import MeteredUpload, Service

routes = Routes()

_LARGEST_MESSAGE = 1024


class Health(msgspec.Struct):
    status: Literal["ok", "degraded"]
    degraded: bool
    missing: list[str]
    layers: dict[str, str]
    generation: int
    update_error: str | None


@routes.add(
    "POST", "/scan", Access.LOCAL, takes=bytes, gives=Report, parameters={"name": "The path to report."}
)
async def scan(request: Request, service: Service) -> Report:
    """Scan the body, or the one file of a multipart form. The status is 200 whatever the verdict."""
    with closing(MeteredUpload(request.query_params.get("name", "upload"), service)) as upload:
        await bodies.read_file(request, service, upload)
        return await asyncio.wrap_future(service.submit(upload.source()))


@routes.add("POST", "/android/message", Access.LOCAL, takes=bytes, gives=Report)
async def score_message(request: Request, service: Service) -> Report:
    """Score the message that `features --set android --message` writes. One for another model gets 422."""
    message = await bodies.read_bytes(request, service, _LARGEST_MESSAGE)
    if identify(message) != "android-message":
        raise HTTPException(422, "The body is no message from `malsieve features --set android --message`.")
    report = await asyncio.wrap_future(service.submit(Source("message", len(message), data=message)))
    if report.gaps:
        raise HTTPException(422, report.gaps[0].detail)
    return report


@routes.add("GET", "/health", Access.LOCAL, gives=Health)
async def health(request: Request, service: Service) -> Health:
    """The layers in use, the models that are missing, and why the latest update was refused, if it was."""
    live, missing = service.live, service.live.scanner.missing
    status: Literal["ok", "degraded"] = "degraded" if missing else "ok"
    return Health(status, bool(missing), missing, live.scanner.layers, live.generation, live.error)


@routes.add("GET", "/metrics", Access.LOCAL, gives="text/plain")
async def prometheus(request: Request, service: Service) -> Response:
    """Verdicts, latency, load, updates and drift, for Prometheus."""
    return Response(await run_in_threadpool(metrics.exposition, service), media_type=CONTENT_TYPE_LATEST)


@routes.add("POST", "/reload", Access.PRIVATE, gives=Health)
async def reload(request: Request, service: Service) -> object:
    """Take up changed rules and models now. If they fail to load, the old stay, and the status is 409."""
    await run_in_threadpool(service.live.update)
    return await health(request, service)
