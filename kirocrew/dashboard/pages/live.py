"""A page's one WebSocket: the feed's frames, less the rows of chats that the page does not show."""

from aiohttp import WSMsgType, web
from msgspec import Struct

from kirocrew.chat import notifications
from kirocrew.dashboard import feed
from kirocrew.dashboard.routes.call import Call
from kirocrew.dashboard.routes.socket import serve_socket
from kirocrew.dashboard.routes.table import OWNER, route

_ROW_FRAMES = frozenset({"chat_message", "chat_row", "chat_chunk", "chat_thought", "tool_call"})


class Place(Struct):
    after: int


@route("GET", "/live", OWNER)
async def live(call: Call, query: Place) -> web.WebSocketResponse:
    """The frames after `after`, for the dashboard's pages."""
    source = call.gateway.feed

    async def send_all(socket: web.WebSocketResponse) -> None:
        n = query.after
        await socket.send_frame(feed.encode("hello", {"now": call.gateway.clock.now()}, n), WSMsgType.TEXT)
        while True:
            n, frames = await source.after(n, call.caller)
            if frames is None:
                unread = {"unread": notifications.unread(call.db, None)}
                await socket.send_frame(feed.encode("resync", unread, n), WSMsgType.TEXT)
            for frame in frames or ():
                if frame.type not in _ROW_FRAMES:
                    await socket.send_frame(frame.json, WSMsgType.TEXT)

    return await serve_socket(call, send_all)
