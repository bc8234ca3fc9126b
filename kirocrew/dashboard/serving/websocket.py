"""A WebSocket on which only the gateway speaks."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable

from aiohttp import web

from kirocrew.dashboard.serving.call import Call

HEARTBEAT_SECONDS = 30
MAX_INCOMING_BYTES = 2**16


Send = Callable[[Iterable[bytes]], Awaitable[None]]
"""Sends each piece of UTF-8 as a text message."""


async def serve_socket(call: Call, send_all: Callable[[Send], Awaitable[None]]) -> web.WebSocketResponse:
    """Lets `send_all` write until the client leaves, its token is revoked or it misses a heartbeat."""
    socket = web.WebSocketResponse(heartbeat=HEARTBEAT_SECONDS, compress=False, max_msg_size=MAX_INCOMING_BYTES)

    async def send(texts: Iterable[bytes]) -> None:
        """In one write. aiohttp makes a system call for each message, which was a quarter of a busy gateway's work."""
        if socket.closed:
            raise ConnectionResetError
        await writer.write(b"".join(piece for text in texts for piece in (_header(len(text)), text)))

    async def keep_sending() -> None:
        with contextlib.suppress(ConnectionError):
            await send_all(send)

    with call.until_revoked(), call.gateway.rates.socket(call.caller):
        transport = call.request.transport
        writer = await socket.prepare(call.request)
        async with asyncio.TaskGroup() as group:
            sending = group.create_task(keep_sending())
            async for _ in socket:
                pass
            sending.cancel()
    if transport and transport.get_write_buffer_size():
        transport.abort()  # A close would wait for ever for a client that reads nothing.
    return socket


def _header(length: int) -> bytes:
    """Of a whole, unmasked text frame: RFC 6455, section 5.2."""
    if length < 126:
        return bytes((0x81, length))
    return b"\x81\x7e" + length.to_bytes(2) if length < 2**16 else b"\x81\x7f" + length.to_bytes(8)
