"""The WebSocket of numbered events."""

from aiohttp import web
from msgspec import Struct

from kirocrew import apps
from kirocrew.dashboard import feed
from kirocrew.dashboard.routes.slots import summaries
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, route
from kirocrew.dashboard.serving.websocket import Send, serve_socket


class Position(Struct):
    """`after` is the `n` of the last frame or snapshot that the client has."""

    after: int | None = None


@route("GET", "/api/ws", APPS)
async def events(call: Call, query: Position) -> web.WebSocketResponse:
    """Frames `{type, data, n}`: first `slots`, or with `after` what was missed. `resync` says to take new snapshots."""
    source = call.gateway.feed
    granted = apps.permissions_of(call.db, call.caller.app) if call.caller.app else None

    async def send_all(send: Send) -> None:
        async def snapshot() -> int:
            n, listed = await summaries(call)
            await send([feed.encode("slots", listed, n)])
            return n

        n = await snapshot() if query.after is None else query.after
        while True:
            n, frames = await source.after(n, call.caller)
            if frames is None:
                await send([feed.encode("resync", {}, n)])
                await call.gateway.reading.go_through()  # Clients that fell behind together come here together.
                n = await snapshot()
            else:
                await send(frame.json for frame in frames if granted is None or granted.hears(frame.type))

    return await serve_socket(call, send_all)
