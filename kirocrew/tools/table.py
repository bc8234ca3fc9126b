"""What a tool is. Its name, description and arguments are its function's name, docstring and annotation."""

import dataclasses
import functools
import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from kirocrew import discovery, tools
from kirocrew.callers import Caller
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId

Function = Callable[[Gateway, Caller, Any], Awaitable[object]]
"""`async def name(gateway, caller, arguments: SomeRequest)`. It returns text, or something to send as JSON."""


@dataclasses.dataclass(frozen=True)
class Tool:
    function: Function
    read_only: bool
    asks: bool
    """Whether the built-in agent asks for approval first. Other agents decide for themselves, so it is no guard."""

    @property
    def arguments(self) -> Any:
        return self.function.__annotations__["arguments"]

    def describe(self) -> dict[str, object]:
        _, schemas = msgspec.json.schema_components([self.arguments], ref_template="#/$defs/{name}")
        schema = schemas.pop(self.arguments.__name__)
        return {
            "name": self.function.__name__,
            "description": inspect.getdoc(self.function),
            "inputSchema": {key: value for key, value in schema.items() if key not in ("title", "description")}
            | ({"$defs": schemas} if schemas else {}),
            "annotations": {"readOnlyHint": self.read_only},
            "_meta": {"kirocrew/asks": self.asks},
        }


def tool(*, read_only: bool = False, asks: bool = True) -> Callable[[Function], Tool]:
    return lambda function: Tool(function, read_only, asks and not read_only)


@functools.cache
def all_tools() -> dict[str, Tool]:
    return {each.function.__name__: each for each in discovery.declared(Tool, discovery.modules_in(tools))}


def own_slot(caller: Caller) -> SlotId:
    assert caller.slot_id is not None
    return caller.slot_id
