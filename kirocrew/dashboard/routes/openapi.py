"""The OpenAPI 3.1 document, made from the route table and its Structs when it is first asked for."""

import asyncio
import functools
import inspect
import re
from typing import Any

import msgspec
from aiohttp import web

from kirocrew import __version__
from kirocrew.dashboard.serving import idempotency, refusals
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, ROUTES, Route, route

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_KEY = {
    "name": idempotency.HEADER,
    "in": "header",
    "description": "A request repeated with this key within 24 hours gets the first answer and writes nothing.",
    "schema": {"type": "string", "maxLength": idempotency.MAX_LENGTH},
}


@route("GET", "/api/openapi.json", APPS)
async def read_openapi(call: Call) -> dict[str, Any]:
    """This API as an OpenAPI 3.1 document."""
    return await asyncio.to_thread(document, *call.request.app[ROUTES])


@functools.cache
def document(*routes: Route) -> Json:
    """Of the routes for programs. Pages are left out."""
    listed = sorted((each for each in routes if each.path.startswith(("/api/", "/v1/"))), key=lambda each: each.path)
    declared = (kind for each in listed for kind in (each.body, each.query, refusals.form(each.path), *each.answers))
    kinds = [kind for kind in dict.fromkeys(declared) if _is_json(kind)]
    described, components = msgspec.json.schema_components(kinds, ref_template=_SCHEMAS + "{name}")
    schemas = dict(zip(kinds, described, strict=True))
    paths: dict[str, Json] = {}
    for each in listed:
        paths.setdefault(each.path, {})[each.method.lower()] = _operation(each, schemas, components)
    return {
        "openapi": "3.1.0",
        "info": {"title": "KiroCrew", "version": __version__},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _is_json(kind: object) -> bool:
    return kind not in (None, bytes) and not (inspect.isclass(kind) and issubclass(kind, web.StreamResponse))


def _operation(route: Route, schemas: dict[Any, Json], components: dict[str, Json]) -> Json:
    module = route.handler.__module__.rpartition(".")[2]
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    if route.query:
        query = components[schemas[route.query]["$ref"].removeprefix(_SCHEMAS)]
        parameters += [
            {"name": name, "in": "query", "required": name in query["required"], "schema": schema}
            for name, schema in query["properties"].items()
        ]
    summary, *more = (inspect.getdoc(route.handler) or "").split("\n\n")
    operation: Json = {
        "operationId": f"{module}_{route.handler.__name__}",
        "summary": " ".join(summary.split()),
        "tags": [module],
        "x-callers": sorted(map(str, route.who or ["anyone"])),
        "parameters": [*parameters, _KEY] if route.takes_key else parameters,
        "responses": _responses(route, schemas),
    }
    if more:
        operation["description"] = "\n\n".join(more)
    if route.who is None:
        operation["security"] = []
    if route.body:
        content = {"application/octet-stream": {}} if route.body is bytes else _as_json([schemas[route.body]])
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _responses(route: Route, schemas: dict[Any, Json]) -> Json:
    refused = {"default": {"description": "A refusal.", "content": _as_json([schemas[refusals.form(route.path)]])}}
    if web.WebSocketResponse in route.answers:
        return {"101": {"description": "A WebSocket."}, **refused}
    content = _as_json([schemas[kind] for kind in route.answers if _is_json(kind)])
    if not content:
        return {"2XX": {"description": "Done.", "content": {"*/*": {}}}, **refused}
    if web.StreamResponse in route.answers:
        content["text/event-stream"] = {}
    return {"200": {"description": "Done.", "content": content}, **refused}


def _as_json(choices: list[Json]) -> Json:
    return {"application/json": {"schema": {"anyOf": choices} if choices[1:] else choices[0]}} if choices else {}
