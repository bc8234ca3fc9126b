"""The WebSocket of numbered events."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from aiohttp import WSMsgType, web
from msgspec import Struct

from kirocrew import apps
from kirocrew.dashboard import feed
from kirocrew.dashboard.routes.call import Call
from kirocrew.dashboard.routes.slots import summaries
from kirocrew.dashboard.routes.table import APPS, route

HEARTBEAT_SECONDS = 30
MAX_INCOMING_BYTES = 2**16


class Position(Struct):
    """`after` is the `n` of the last frame or snapshot that the client has."""

    after: int | None = None


async def serve_socket(
    call: Call, send_all: Callable[[web.WebSocketResponse], Awaitable[None]]
) -> web.WebSocketResponse:
    """Lets `send_all` write until the client leaves, its token is revoked or it misses a heartbeat."""
    socket = web.WebSocketResponse(heartbeat=HEARTBEAT_SECONDS, compress=False, max_msg_size=MAX_INCOMING_BYTES)

    async def send() -> None:
        with contextlib.suppress(ConnectionError):
            await send_all(socket)

    with call.until_revoked(), call.gateway.rates.socket(call.caller):
        await socket.prepare(call.request)
        async with asyncio.TaskGroup() as group:
            sending = group.create_task(send())
            async for _ in socket:
                pass
            sending.cancel()
    return socket


@route("GET", "/api/ws", APPS)
async def events(call: Call, query: Position) -> web.WebSocketResponse:
    """Frames `{type, data, n}`: first `slots`, or with `after` what was missed. `resync` says to take new snapshots."""
    source = call.gateway.feed
    granted = apps.permissions_of(call.db, call.caller.app) if call.caller.app else None

    async def send_all(socket: web.WebSocketResponse) -> None:
        async def snapshot() -> int:
            n = source.n
            await socket.send_frame(feed.encode("slots", await summaries(call), n), WSMsgType.TEXT)
            return n

        n = await snapshot() if query.after is None else query.after
        while True:
            n, frames = await source.after(n, call.caller)
            if frames is None:
                await socket.send_frame(feed.encode("resync", {}, n), WSMsgType.TEXT)
                n = await snapshot()
            for frame in frames or ():
                if granted is None or granted.hears(frame.type):
                    await socket.send_frame(frame.json, WSMsgType.TEXT)

    return await serve_socket(call, send_all)
