"""A page's one WebSocket: the feed's frames, with the rows of the page's own chat as HTML and no other chat's."""

import asyncio
import contextlib
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from kirocrew.chat import notifications, rows
from kirocrew.dashboard import feed
from kirocrew.dashboard.pages import assets
from kirocrew.dashboard.pages.transcript.follower import TRANSCRIPT_FRAMES, Follower
from kirocrew.dashboard.serving.answers import PIECE_BYTES
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.dashboard.serving.websocket import Send, serve_socket
from kirocrew.ids import SlotId

HELLO_SECONDS = 20
GATHER_SECONDS = 0.03


class Place(Struct):
    """`after` is the `n` of the last frame that the page has, and `chat` the id of the chat that it shows."""

    after: int
    chat: Annotated[int, Meta(ge=0, le=rows.NEWEST)] = 0


class _Stream:
    def __init__(self, call: Call, place: Place, write: Send) -> None:
        self._call, self._write, self._n = call, write, place.after
        self._follower = Follower(call, SlotId(place.chat), self._send) if place.chat else None

    async def run(self) -> None:
        gateway = self._call.gateway
        version = await asyncio.to_thread(assets.version)
        while True:
            # A script cannot see the socket's own pings, so this is how a page tells that the line is alive.
            await self._send("hello", {"now": gateway.clock.now(), "version": version})
            due = gateway.clock.monotonic() + HELLO_SECONDS
            while (left := due - gateway.clock.monotonic()) > 0:
                if news := await self._wait(left):
                    await self._pass_on(*news)
                    await gateway.clock.sleep(GATHER_SECONDS)

    async def _wait(self, seconds: float) -> tuple[int, list[feed.Frame] | None] | None:
        with contextlib.suppress(TimeoutError):
            async with self._call.gateway.clock.timeout(seconds):
                return await self._call.gateway.feed.after(self._n, self._call.caller)
        return None

    async def _pass_on(self, n: int, frames: list[feed.Frame] | None) -> None:
        """Rows go first, under the old number: a page that is cut off among them asks for them all again."""
        if frames is None:
            unread = notifications.unread(self._call.db, None)
            if self._follower:
                await self._follower.start_over()
            self._n = n
            await self._send("resync", {"unread": unread})
            return
        if self._follower:
            await self._follower.follow(frames)
        self._n = n
        await self._write(frame.json for frame in frames if frame.type not in TRANSCRIPT_FRAMES)

    async def _send(self, kind: str, data: object) -> None:
        frame = feed.encode(kind, data, self._n)
        if len(frame) > PIECE_BYTES:
            await asyncio.sleep(0)  # Encoding it was enough for one pass of the event loop.
        await self._write([frame])


@route("GET", "/live", OWNER)
async def live(call: Call, query: Place) -> web.WebSocketResponse:
    """What happens after `after`, for the dashboard's pages."""
    return await serve_socket(call, lambda write: _Stream(call, query, write).run())
