"""The OpenAI-compatible endpoint, where an agent stands in for a model."""

import contextlib
import functools
from collections.abc import AsyncIterator
from typing import NamedTuple

from aiohttp import web

from kirocrew.agents import catalog
from kirocrew.callers import Caller
from kirocrew.chat import slots, turns
from kirocrew.chat.endings import Ending
from kirocrew.chat.events import ApprovalAsked, RowAdded, RowChanged, TextStreamed, TurnEnded
from kirocrew.chat.model import Role, Slot
from kirocrew.dashboard.routes.completions import turn, wire
from kirocrew.dashboard.serving import refusals
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, route
from kirocrew.dashboard.serving.turn_stream import DONE, KEEPALIVE, TurnStream, open_sse, sse
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.store import Tx

MAX_BODY_BYTES = 8_000_000  # The largest image, in base64, and some text.
QUIET_SECONDS = 2  # How soon a client that has hung up is noticed.


class Whole(NamedTuple):
    """The reply as it was stored, without any text that the agent took back."""

    text: str
    usage: wire.Usage


Piece = str | Whole
"""Some of the reply, nothing in a quiet while, or last of all the whole of it."""


def attach(gateway: Gateway) -> None:
    gateway.events.react(ApprovalAsked, turn.reject_approval)


@route("GET", "/v1/models", APPS)
async def list_models(call: Call) -> wire.Models:
    """The agents, the default one first."""
    gateway = call.gateway
    names = dict.fromkeys([gateway.default_agent, *catalog.offered(gateway.settings)])
    return wire.Models([wire.Model(name, int(gateway.started_at), "kirocrew") for name in names])


@route("POST", "/v1/chat/completions", APPS, max_body_bytes=MAX_BODY_BYTES)
async def complete(call: Call, body: wire.CompletionRequest) -> wire.Completion | web.StreamResponse:
    """Answers the messages with one turn of an agent, whole or as a stream. A failed turn is an error."""
    gateway, stream = call.gateway, TurnStream(call)

    def begin(tx: Tx, caller: Caller) -> Slot:
        slot, stream.turn_id = turn.begin(tx, caller, body)
        return slot

    with stream.listening():
        slot = await call.run(begin)
        head = f"chatcmpl-{stream.turn_id}", int(gateway.clock.now()), slot.agent or gateway.default_agent
        try:
            if body.stream:
                return await _stream(call, body, _reply(call, stream), functools.partial(wire.Chunk, *head))
            [whole] = [piece async for piece in _reply(call, stream) if isinstance(piece, Whole)]
            return wire.Completion(*head, [wire.Choice(wire.Said("assistant", whole.text))], whole.usage)
        finally:
            if not body.slot:
                gateway.tasks.start(_discard(gateway, slot))


async def _reply(call: Call, stream: TurnStream) -> AsyncIterator[Piece]:
    row_id, asked = None, False
    async for batch in stream.batches(QUIET_SECONDS):
        if call.request.transport is None:
            raise ApiError(Code.BAD_REQUEST, "the client hung up")
        if not batch:
            yield ""
        for event in batch:
            match event:
                case TextStreamed(thought=False):
                    yield event.content if row_id in (None, event.row_id) else f"\n\n{event.content}"
                    row_id = event.row_id
                case RowChanged():
                    yield "\n\n"  # The format cannot take text back.
                case RowAdded():
                    asked |= event.row.role == Role.PERMISSION
                case TurnEnded(turn=ended):
                    text = turns.answer(call.db, ended)
                    if event.outcome.ending is not Ending.COMPLETED or not text.strip():
                        raise turn.failure(event.outcome, asked)
                    read, written = ended.input_tokens, ended.output_tokens
                    yield Whole(text, wire.Usage(read, written, read + written))
                    return
    raise ApiError(Code.SLOT_NOT_FOUND)  # It was linked elsewhere.


async def _stream(
    call: Call, request: wire.CompletionRequest, reply: AsyncIterator[Piece], chunk: "functools.partial[wire.Chunk]"
) -> web.StreamResponse:
    def frames(piece: Piece) -> bytes:
        if isinstance(piece, str):
            return sse(chunk([wire.ChunkChoice(wire.Said(content=piece))])) if piece else KEEPALIVE
        usage = sse(chunk([], piece.usage)) if request.stream_options and request.stream_options.include_usage else b""
        return sse(chunk([wire.ChunkChoice(wire.Said(), finish_reason="stop")])) + usage + DONE

    first = await anext(reply)  # Until then, a failure can still have its status.
    response = await open_sse(call.request)
    with contextlib.suppress(ConnectionError):
        await response.write(sse(chunk([wire.ChunkChoice(wire.Said("assistant", ""))])) + frames(first))
        try:
            async for piece in reply:
                await response.write(frames(piece))
        except ApiError as error:
            await response.write(sse(refusals.error_body(call.request.path, error)))
    return response


async def _discard(gateway: Gateway, slot: Slot) -> None:
    await gateway.store.insist(turn.discard, slot.id)
    with contextlib.suppress(OSError):  # What the agent made there stays.
        slots.working_folder(slot, gateway.home, gateway.settings).rmdir()
