"""A tool in two steps: its plan says what would happen, for a person to approve, and only then is it run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from kirocrew.agents import acp
from kirocrew.agents.builtin.tools.workspace import Workspace


@dataclass
class Plan:
    title: str
    run: Callable[[], Awaitable[str]]
    path: Path | None = None
    diff: acp.ToolContent | None = None
    seconds: float = 60


@dataclass
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    kind: str
    plan: Callable[[dict[str, Any]], Plan]
    asks: bool = True


class Arguments(Struct, forbid_unknown_fields=True):
    """A built-in tool. The model is shown the subclass's name, docstring and fields."""

    def plan(self, workspace: Workspace, limit: int) -> Plan:
        """`limit` is the most characters of output that the model will be shown."""
        raise NotImplementedError

    @classmethod
    def tool(cls, kind: str, workspace: Workspace, limit: int) -> Tool:
        schema = msgspec.json.schema(cls)["$defs"][cls.__name__]

        def plan(arguments: dict[str, Any]) -> Plan:
            # Models send "10" for 10, and null for what they mean to leave out.
            given = {name: value for name, value in arguments.items() if value is not None}
            return msgspec.convert(given, cls, strict=False).plan(workspace, limit)

        return Tool(schema.pop("title").lower(), " ".join(schema.pop("description").split()), schema, kind, plan)
