"""What a route is: who may call it, what it takes and what it answers, all declared beside its handler."""

import dataclasses
import functools
import types
from collections.abc import Awaitable, Callable
from typing import Any, get_args

from aiohttp import web
from msgspec import Struct

from kirocrew.callers import CallerKind

Who = frozenset[CallerKind] | None

ANYONE: Who = None
OWNER = frozenset({CallerKind.PERSON})
APPS = OWNER | {CallerKind.APP}
"""The owner, and an app whose grant covers the path."""
AGENTS = frozenset({CallerKind.AGENT})

MAX_BODY_BYTES = 2_500_000  # The longest message, with every character escaped.

Handler = Callable[..., Awaitable[Any]]


@dataclasses.dataclass(frozen=True)
class Route:
    """A handler takes a `Call`, then `body` (a Struct, a dict or bytes) and `query` (a Struct) if it wants them."""

    method: str
    path: str
    who: Who
    handler: Handler
    approves: bool
    """It answers an approval or sets a mode."""
    brief: bool
    """With a short body, its transition is quick whatever the store holds, so it runs on the event loop."""
    max_body_bytes: int

    @functools.cached_property
    def answers(self) -> tuple[Any, ...]:
        """The types that the handler may return."""
        declared = self.handler.__annotations__["return"]
        return get_args(declared) if isinstance(declared, types.UnionType) else (declared,)

    @property
    def takes_key(self) -> bool:
        """Whether it honours `Idempotency-Key`. An owner's answers are never stored: some hold a secret."""
        return self.method != "GET" and CallerKind.APP in (self.who or ()) and self.path.startswith("/api/")

    @property
    def body(self) -> Any:
        return self.handler.__annotations__.get("body")

    @property
    def query(self) -> Any:
        return self.handler.__annotations__.get("query")


ROUTES = web.AppKey("routes", list[Route])


def route(
    method: str,
    path: str,
    who: Who,
    *,
    approves: bool = False,
    brief: bool = False,
    max_body_bytes: int = MAX_BODY_BYTES,
) -> Callable[[Handler], Route]:
    return lambda handler: Route(method, path, who, handler, approves, brief, max_body_bytes)


class Ok(Struct):
    ok: bool = True
