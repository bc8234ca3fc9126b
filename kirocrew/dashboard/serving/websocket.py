"""A WebSocket on which only the gateway speaks."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from aiohttp import web

from kirocrew.dashboard.serving.call import Call

HEARTBEAT_SECONDS = 30
MAX_INCOMING_BYTES = 2**16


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
