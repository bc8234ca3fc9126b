"""Follows one turn for a caller that wants it as it happens, and writes server-sent events."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Iterator

import msgspec
from aiohttp import web

from kirocrew.chat.events import RowAdded, RowChanged, SlotLinked, TextStreamed, TurnEnded
from kirocrew.chat.model import Role
from kirocrew.dashboard.serving.call import Call
from kirocrew.ids import SlotId, TurnId

KEEPALIVE_SECONDS = 15
CHUNKS_A_BATCH = 50
KEEPALIVE = b": keepalive\n\n"
DONE = b"data: [DONE]\n\n"

TurnEvent = TextStreamed | RowAdded | RowChanged | TurnEnded
"""A `RowChanged` here means that the agent took back some of its text, to write it again."""


class TurnStream:
    """Set `turn_id` inside the transition that opens the turn, and nothing of it can be missed."""

    def __init__(self, call: Call) -> None:
        self.turn_id: TurnId | None = None
        self._call = call
        self._slot_id: SlotId | None = None
        self._events: deque[TurnEvent] = deque()  # No longer than a turn's output may be.
        self._news = asyncio.Event()
        self._over = False

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        events = self._call.gateway.events
        with (
            events.subscribed(self._take, TextStreamed, RowAdded, TurnEnded),
            events.subscribed(self._take_retraction, RowChanged),
            events.subscribed(self._linked, SlotLinked),
            self._call.until_revoked(),
        ):
            yield

    async def batches(self, quiet_seconds: float = KEEPALIVE_SECONDS) -> AsyncIterator[list[TurnEvent]]:
        """What happens, a little at a time, up to the turn's end. An empty one means a quiet while."""
        while self._events or not self._over:
            if self._events:
                await asyncio.sleep(0)  # For a reader that catches up, writing never waits.
            else:
                self._news.clear()
                await self._call.gateway.clock.wait(self._news, quiet_seconds)
            batch: list[TurnEvent] = []
            while self._events and len(batch) < CHUNKS_A_BATCH:
                batch.append(self._events.popleft())
                if not isinstance(batch[-1], TextStreamed):  # A row can have megabytes.
                    break
            yield batch

    def _take(self, event: TurnEvent) -> None:
        turn_id = (
            event.turn_id
            if isinstance(event, TextStreamed)
            else event.turn.id
            if isinstance(event, TurnEnded)
            else event.row.turn_id
        )
        if turn_id is not None and turn_id == self.turn_id and not self._over:
            self._slot_id = event.slot.id
            self._events.append(event)
            self._over = isinstance(event, TurnEnded)
            self._news.set()

    def _take_retraction(self, event: RowChanged) -> None:
        if "retracted" in event.row.meta and not event.just_finished and event.row.role == Role.ASSISTANT:
            self._take(event)

    def _linked(self, event: SlotLinked) -> None:
        if event.slot.id == self._slot_id and not self._call.caller.is_person:
            self._over = True
            self._news.set()


async def open_sse(request: web.Request, **headers: str) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no", **headers})
    await response.prepare(request)
    return response


def sse(data: object) -> bytes:
    return b"data: " + msgspec.json.encode(data) + b"\n\n"
