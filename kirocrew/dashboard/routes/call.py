"""One request on its way to a handler: the gate first, then the body, then the handler's answer as JSON."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar

import msgspec
from aiohttp import web

from kirocrew.callers import Caller
from kirocrew.chat.model import Slot
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.dashboard.routes.table import Route
from kirocrew.errors import ApiError, Code, ErrorCode
from kirocrew.gateway import Gateway
from kirocrew.store import Refusal, Tx
from kirocrew.tokens import TokenRevoked

P = ParamSpec("P")
T = TypeVar("T")

_MAX_ID_DIGITS = 18


class Call:
    caller: Caller
    """Absent on a route that is open to anyone."""
    slot: Slot
    """The slot that the path names, which has passed the gate."""

    def __init__(self, gateway: Gateway, request: web.Request) -> None:
        self.gateway = gateway
        self.request = request
        self.db = gateway.db

    def run(
        self, operation: Callable[Concatenate[Tx, Caller, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Runs an operation as this caller."""
        return self.gateway.run(operation, self.caller, *args, **kwargs)

    def number(self, name: str, missing: ErrorCode) -> int:
        """A numeric id in the path. Anything else there names nothing."""
        text = self.request.match_info[name]
        if not (text.isascii() and text.isdigit() and len(text) <= _MAX_ID_DIGITS):
            raise ApiError(missing)
        return int(text)

    @contextlib.contextmanager
    def until_revoked(self) -> Iterator[None]:
        """For a stream: its connection is cut when the caller's token is revoked."""

        def revoked(event: TokenRevoked) -> None:
            if event.token.id == self.caller.token_id and self.request.transport:
                self.request.transport.abort()

        with self.gateway.events.subscribed(revoked, TokenRevoked):
            yield


async def dispatch(route: Route, call: Call) -> web.StreamResponse:
    try:
        arguments = await _arguments(route, call)
        answer = await route.handler(call, **arguments)
    except Refusal as refusal:
        if not refusal.traced:  # It came from a read, outside any transition.
            with contextlib.suppress(ApiError):
                await call.gateway.run(refusal.trace)
        raise
    return answer if isinstance(answer, web.StreamResponse) else json_response(answer)


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


async def _arguments(route: Route, call: Call) -> dict[str, Any]:
    name = call.request.match_info.get("slot")
    if name is not None:
        call.slot = ownership.by_name(call.db, call.caller, name)
    arguments = {}
    try:
        if route.query:
            given = {key: value for key, value in call.request.query.items() if value}
            arguments["query"] = validators.parse(route.query, given, from_text=True)
        if route.body:
            arguments["body"] = _parse(route.body, await _read(call.request, route.max_body_bytes), call)
    except ApiError:
        if name is not None:  # A slot that was replaced while its body came is a 404 before it is anything else.
            ownership.by_id(call.db, call.caller, call.slot.id)
        raise
    return arguments


async def _read(request: web.Request, limit: int) -> bytes:
    too_large = (request.content_length or 0) > limit
    body = bytearray()
    try:
        while not too_large and not request.content.at_eof():
            body += await request.content.readany()
            too_large = len(body) > limit
    except (web.RequestPayloadError, ConnectionError) as error:
        raise ApiError(Code.BAD_REQUEST, "the body was cut short or could not be decoded") from error
    if too_large:
        raise ApiError(Code.BODY_TOO_LARGE, f"at most {limit:,} bytes")
    return bytes(body)


def _parse(kind: Any, raw: bytes, call: Call) -> object:
    if kind is bytes:
        return raw
    if not isinstance(kind, type) or not issubclass(kind, validators.Request):
        return validators.decode_object(raw)
    if not raw and not any(field.required for field in msgspec.structs.fields(kind)):
        return kind()
    fields = validators.decode_object(raw)
    if kind.names_slot and (name := fields.get(kind.names_slot)) and isinstance(name, str):
        ownership.by_name_or_free(call.db, call.caller, name)
    return validators.parse(kind, fields)
