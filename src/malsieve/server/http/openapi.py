"""The routes as an OpenAPI document, and as a page that needs no outside script."""

import inspect
import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec
from markupsafe import Markup

from malsieve.pages import page
from malsieve.server.http.access import Access
from malsieve.server.http.route import Route

_FILE = {"type": "string", "format": "binary"}


class Problem(msgspec.Struct):
    """Why a request was refused."""

    error: str


def document(routes: Sequence[Route]) -> dict[str, Any]:
    kinds = [Problem, *{k: None for route in routes for k in (route.takes, route.gives) if _is_json(k)}]
    schemas, components = msgspec.json.schema_components(kinds, ref_template="#/components/schemas/{name}")
    contents = {kind: {"application/json": {"schema": s}} for kind, s in zip(kinds, schemas, strict=True)}
    contents[bytes] = {"application/octet-stream": {"schema": _FILE}}
    paths: dict[str, dict[str, Any]] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, contents)
    return {
        "openapi": "3.1.0",
        "info": {"title": "malsieve", "version": version("malsieve")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def reference_page(routes: Sequence[Route]) -> Markup:
    described = document(routes)
    parts = [page.paragraph("The same as OpenAPI 3.1:", Markup('<a href="openapi.json">openapi.json</a>'))]
    for route in routes:
        operation = described["paths"][route.path][route.method.lower()]
        facts = [
            ("Needs", route.access.value),
            *((f"?{name}=", what) for name, what in route.parameters.items()),
        ]
        if route.takes:
            facts.append(("Takes", _content_name(operation["requestBody"]["content"])))
        facts.append(("Gives", _content_name(operation["responses"]["200"]["content"])))
        parts.append(
            page.section(
                f"{route.method} {route.path}", page.paragraph(operation["summary"]), page.table((), facts)
            )
        )
    for name, schema in described["components"]["schemas"].items():
        fields = [(key, _type_name(value)) for key, value in schema.get("properties", {}).items()]
        parts.append(
            page.section(name, page.table((), fields) if fields else page.paragraph(_type_name(schema)))
        )
    return page.page("malsieve HTTP API", *parts)


def _is_json(kind: object) -> bool:
    return kind not in (None, bytes) and not isinstance(kind, str)


def _operation(route: Route, contents: dict[Any, Any]) -> dict[str, Any]:
    text = {"schema": {"type": "string"}}
    operation: dict[str, Any] = {
        "operationId": route.handle.__name__,
        "summary": inspect.getdoc(route.handle),
        "security": [{"token": []}] if route.access is Access.PRIVATE else [{"token": []}, {}],
        "parameters": [
            *(
                {"name": name, "in": "path", "required": True} | text
                for name in re.findall("{(.+?)}", route.path)
            ),
            *(
                {"name": name, "in": "query", "description": what} | text
                for name, what in route.parameters.items()
            ),
        ],
        "responses": {
            "200": {"description": "Done.", "content": contents.get(route.gives, {route.gives: text})},
            "default": {"description": "Refused.", "content": contents[Problem]},
        },
    }
    return operation | ({"requestBody": {"content": contents[route.takes]}} if route.takes else {})


def _content_name(content: dict[str, Any]) -> str:
    ((media_type, described),) = content.items()
    return _type_name(described["schema"]) if media_type == "application/json" else media_type


def _type_name(schema: dict[str, Any]) -> str:
    match schema:
        case {"$ref": reference}:
            return str(reference).rpartition("/")[2]
        case {"anyOf": choices}:
            return " or ".join(map(_type_name, choices))
        case {"enum": values}:
            return " or ".join(map(json.dumps, values))
        case {"items": dict(items)}:
            return f"list of {_type_name(items)}"
    return str(schema.get("type", "any"))
