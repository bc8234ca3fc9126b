"""One request on its way to a handler: the gate first, then the body, then the handler's answer as JSON."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar, get_origin

import msgspec
from aiohttp import hdrs, web

from kirocrew import tokens
from kirocrew.apps import AppSignedOut
from kirocrew.callers import Caller
from kirocrew.chat.model import Slot
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.dashboard.serving import answers, idempotency
from kirocrew.dashboard.serving.table import Ok, Route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.rates import LIMITED
from kirocrew.store import Refusal, Tx

P = ParamSpec("P")
T = TypeVar("T")

_MAX_ID_DIGITS = 18
LONG_BODY_BYTES = 16_000  # Redacting more can hold the event loop.
HUGE_BODY_BYTES = 500_000  # And so can decoding more.


class Call:
    caller: Caller
    """Absent on a route that is open to anyone."""
    slot: Slot
    """The slot that the path names, which has passed the gate."""
    route: Route
    key: idempotency.Key | None = None
    body_bytes = 0

    def __init__(self, gateway: Gateway, request: web.Request) -> None:
        self.gateway = gateway
        self.request = request
        self.db = gateway.db

    def run(
        self, operation: Callable[Concatenate[Tx, Caller, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> Awaitable[T]:
        """Runs an operation as this caller."""
        submit, brief = self.gateway.store.submit, self.route.brief and self.body_bytes <= LONG_BODY_BYTES
        if self.key is None and self.caller.is_person:
            return submit(lambda tx: operation(tx, self.caller, *args, **kwargs), brief)
        key = self.key if self.key and not self.key.claimed else None
        if key:
            key.claimed = True

        def guarded(tx: Tx) -> T:
            tokens.check_unrevoked(tx, self.caller)  # The transition before this one may have revoked it.
            if key:
                key.refuse_repeat(tx, tx.now)
            result = operation(tx, self.caller, *args, **kwargs)
            if key:  # In one commit with what it stands for, and with the answer if that is known by now.
                kinds = tuple(get_origin(each) or each for each in self.route.answers)
                key.record(tx, result if type(result) in kinds else Ok() if kinds == (Ok,) else None)
            return result

        return submit(guarded, brief)

    def number(self, name: str, missing: Code) -> int:
        """A numeric id in the path. Anything else there names nothing."""
        text = self.request.match_info[name]
        if not (text.isascii() and text.isdigit() and len(text) <= _MAX_ID_DIGITS):
            raise ApiError(missing)
        return int(text)

    @contextlib.contextmanager
    def until_revoked(self) -> Iterator[None]:
        """For a stream: its connection is cut when the caller's token is revoked."""

        def revoked(event: tokens.TokenRevoked | AppSignedOut) -> None:
            caller = self.caller
            ours = event.name == caller.app if isinstance(event, AppSignedOut) else event.token.id == caller.token_id
            if ours and self.request.transport:
                self.request.transport.abort()

        with self.gateway.events.subscribed(revoked, tokens.TokenRevoked, AppSignedOut):
            yield


async def dispatch(route: Route, call: Call) -> web.StreamResponse:
    call.route = route
    try:
        if (key := call.request.headers.get(idempotency.HEADER)) and route.takes_key:
            call.key = idempotency.Key.of(call.caller, key)
        arguments = await _arguments(route, call)
        answer = await route.handler(call, **arguments)
        if call.key and not call.key.answered and not isinstance(answer, web.StreamResponse):
            with contextlib.suppress(ApiError):  # The work is done, and a full disk must not say otherwise.
                await call.gateway.run(call.key.record, answer)
    except idempotency.Repeated as repeated:
        return repeated.response()
    except Refusal as refusal:
        if not refusal.traced:  # It came from a read, outside any transition.
            with contextlib.suppress(ApiError):
                await call.gateway.run(refusal.trace)
        raise
    if isinstance(answer, web.StreamResponse):
        return answer
    if route.method == hdrs.METH_GET and route.who is not None:
        return await answers.in_pieces(call.request, answer, call.until_revoked())
    return answers.json_response(answer)


async def _arguments(route: Route, call: Call) -> dict[str, Any]:
    raw = None
    if call.key and call.key.first(call.db, now := call.gateway.clock.now()):
        # Ahead of the gate: the first answer holds even if its chat has been closed since.
        raw = await _read(route, call)
        call.key.refuse_repeat(call.db, now)
    name = call.request.match_info.get("slot")
    if name is not None:
        call.slot = ownership.by_name(call.db, call.caller, name)
    arguments = {}
    try:
        if route.query:
            given = {key: value for key, value in call.request.query.items() if value}
            arguments["query"] = validators.parse(route.query, given, from_text=True)
        if raw is None and (route.body or call.key):
            raw = await _read(route, call)
        if route.body:
            arguments["body"] = await _parse(route.body, raw or b"", call)
    except ApiError:
        if name is not None:  # A slot that was replaced while its body came is a 404 before it is anything else.
            ownership.by_id(call.db, call.caller, call.slot.id)
        raise
    return arguments


async def _read(route: Route, call: Call) -> bytes:
    request, limit = call.request, route.max_body_bytes
    too_large = (request.content_length or 0) > limit
    body = bytearray()
    try:
        while not too_large and not request.content.at_eof():
            if request.content.is_eof() or route.who is None:
                body += await request.content.readany()
            else:
                with call.until_revoked():
                    body += await request.content.readany()
            too_large = len(body) > limit
    except (web.RequestPayloadError, ConnectionError) as error:
        raise ApiError(Code.BAD_REQUEST, "the body was cut short or could not be decoded") from error
    if too_large:
        raise ApiError(Code.BODY_TOO_LARGE, f"at most {limit:,} bytes")
    if route.who is not None and call.caller.kind in LIMITED:
        await call.gateway.rates.admit_bytes(call.caller, len(body))
    raw, call.body_bytes = bytes(body), len(body)
    if call.key:
        call.key.bind(request, raw)
    return raw


async def _parse(kind: Any, raw: bytes, call: Call) -> object:
    if kind is bytes:
        return raw
    if not isinstance(kind, type) or not issubclass(kind, validators.Request):
        return await _decode(raw)
    if not raw and not any(field.required for field in msgspec.structs.fields(kind)):
        return kind()
    fields = await _decode(raw)
    if kind.names_slot and (name := fields.get(kind.names_slot)) and isinstance(name, str):
        (ownership.by_name_or_free if kind.makes_slot else ownership.by_name)(call.db, call.caller, name)
    return validators.parse(kind, fields)


async def _decode(raw: bytes) -> dict[str, Any]:
    decode = validators.decode_body
    return await asyncio.to_thread(decode, raw) if len(raw) > HUGE_BODY_BYTES else decode(raw)
