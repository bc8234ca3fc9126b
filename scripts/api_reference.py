"""The route and object tables of docs/api.md, from the OpenAPI document. `references.py` writes them."""

import json

from kirocrew.dashboard.app import all_routes
from kirocrew.dashboard.routes import openapi

CALLERS = {"person": "owner", "note_token": "note token"}


def lines():
    document = openapi.document(*all_routes())
    schemas, named = document["components"]["schemas"], set()

    def shape(schema):
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            named.add(name)
            return name
        if "anyOf" in schema:
            return " or ".join(map(shape, schema["anyOf"]))
        if "enum" in schema:
            return " or ".join(map(json.dumps, schema["enum"]))
        if "properties" in schema:
            fields = schema["properties"].items()
            return "{" + ", ".join(f"{k}{'' if k in schema['required'] else '?'}: {shape(v)}" for k, v in fields) + "}"
        return f"[{shape(schema['items'])}]" if schema.get("items") else schema.get("type", "any")

    def carried(part):
        forms = part.get("content", {}).items()
        return " or ".join(
            f"`{shape(form['schema'])}`" if form else "events" if "event" in kind else "bytes" for kind, form in forms
        )

    table = ["## Routes", "", "| route | callers | body | answer | what it does |", "| --- | --- | --- | --- | --- |"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            query = "&".join(f"{each['name']}=" for each in operation["parameters"] if each["in"] == "query")
            cells = (
                f"`{method.upper()} {path}{query and '?'}{query}`",
                ", ".join(CALLERS.get(caller, caller) for caller in reversed(operation["x-callers"])),
                carried(operation.get("requestBody", {})),
                carried(next(iter(operation["responses"].values()))) or "WebSocket",
                operation["summary"],
            )
            table.append(_row(cells))

    objects = {}
    while waiting := named - objects.keys():
        objects |= {name: shape(schemas[name]) for name in waiting}
    table += ["", "## Objects", "", "| name | form | notes |", "| --- | --- | --- |"]
    return table + [
        _row((name, f"`{objects[name]}`", schemas[name].get("description", ""))) for name in sorted(objects)
    ]


def _row(cells):
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"
