"""Routes of the drift loop: review, label, adapt and roll back."""

from pathlib import Path
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse

from malsieve.lab.live.adapt import Adaptation, adapt
from malsieve.lab.live.answers import label_hashes
from malsieve.lab.live.review import Review, review
from malsieve.lab.models.clean_collection import forget_clean
from malsieve.pages import plots
from malsieve.server.http import bodies
from malsieve.server.http.access import Access
from malsieve.server.http.route import Routes
from malsieve.server.service import Service
from malsieve.store.labels import Answer, Labels
from malsieve.store.models import ModelStore

routes = Routes()

_LONGEST_QUEUE = 1000


class Label(msgspec.Struct, forbid_unknown_fields=True):
    sha256: Annotated[str, msgspec.Meta(pattern="^[0-9a-fA-F]{64}$")]
    label: Answer


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    """A stored or shipped model, by name."""

    model: Annotated[str, msgspec.Meta(pattern=r"^\w[\w.-]*$")] | None = None


class RolledBack(msgspec.Struct):
    model: str
    live: str | None


@routes.add("GET", "/labels", Access.PRIVATE, gives=list[Label])
async def list_labels(request: Request, service: Service) -> list[Label]:
    """All labels."""
    return [Label(each.sha256, each.answer) for each in await run_in_threadpool(Labels(_home(service)).all)]


@routes.add("POST", "/labels", Access.PRIVATE, takes=Label, gives=Label)
async def add_label(request: Request, service: Service) -> Label:
    """Say what a file is. The next scan of that hash obeys."""
    label = await bodies.read_json(request, service, Label)
    await run_in_threadpool(label_hashes, _home(service), {label.sha256.lower(): label.label})
    return label


@routes.add("DELETE", "/labels/{sha256}", Access.PRIVATE, gives=dict[str, str])
async def remove_label(request: Request, service: Service) -> dict[str, str]:
    """Take a label back."""
    sha256 = request.path_params["sha256"].lower()
    if not await run_in_threadpool(Labels(_home(service)).remove, [sha256]):
        raise HTTPException(404, "That hash has no label.")
    await run_in_threadpool(forget_clean, _home(service), [sha256])
    return {"removed": sha256}


@routes.add("GET", "/review", Access.PRIVATE, gives=Review, parameters={"limit": "The most files to list."})
async def review_queue(request: Request, service: Service) -> Review:
    """The recorded files that are most worth a label, and each model's drift."""
    limit = request.query_params.get("limit", "20")
    if not limit.isdecimal() or len(limit) > 4 or int(limit) > _LONGEST_QUEUE:
        raise HTTPException(400, f"limit is a number from 0 to {_LONGEST_QUEUE}.")
    return await run_in_threadpool(review, _home(service), int(limit))


@routes.add("GET", "/review/chart", Access.PRIVATE, gives="text/html")
async def drift_chart(request: Request, service: Service) -> HTMLResponse:
    """The share of files that each model was unsure of, day by day, as a fragment of HTML."""
    drifts = (await run_in_threadpool(review, _home(service), 0)).drift
    days = sorted({day.day for drift in drifts for day in drift.history})
    series = {d.model: [(days.index(day.day), 100 * day.unsure_share) for day in d.history] for d in drifts}
    alarms = {days.index(day.day): "!" for drift in drifts for day in drift.history if day.alarm}
    highest = max((share for points in series.values() for _, share in points), default=0)
    axes = plots.Axis(names=days), plots.Axis("Unsure (%)", (0, 50 if highest < 50 else 100))
    title = "Files that the models were unsure of; ! marks an alarm"
    return HTMLResponse(plots.line_chart(title, series, *axes, alarms.items()) if days else "")


@routes.add("POST", "/adapt", Access.PRIVATE, takes=Choice, gives=list[Adaptation])
async def adapt_models(request: Request, service: Service) -> list[Adaptation]:
    """Learn a correction from the labels. Where it is no worse, it is live by the time of the answer."""
    choice = await bodies.read_json(request, service, Choice)
    results = await run_in_threadpool(adapt, _home(service), choice.model)
    await run_in_threadpool(service.live.update)
    return results


@routes.add("POST", "/rollback", Access.PRIVATE, takes=Choice, gives=RolledBack)
async def roll_back(request: Request, service: Service) -> RolledBack:
    """Undo the latest switch, of the named model or of any."""
    choice, store = await bodies.read_json(request, service, Choice), ModelStore(_home(service))
    name = await run_in_threadpool(store.rollback, choice.model)
    await run_in_threadpool(service.live.update)
    live = store.live().get(name)
    return RolledBack(name, str(live) if live else None)


def _home(service: Service) -> Path:
    return service.live.scanner.settings.home
