"""An agent's stdout as messages, none of which is long enough to hold the event loop."""

import asyncio
from collections import deque

from kirocrew import jsonrpc
from kirocrew.agents.process import AgentProcess, helper
from kirocrew.turnstile import Turnstile

MAX_ABRIDGED_BYTES = 12 * 2**20


class Output:
    def __init__(self, process: AgentProcess, turnstile: Turnstile) -> None:
        self._process, self._stdout, self._turnstile = process, process.stdout, turnstile
        self._abridged: deque[bytes] = deque()

    async def receive(self) -> jsonrpc.Message | None:
        line = b""
        if not self._abridged:
            try:
                line = await self._stdout.readuntil()
            except asyncio.LimitOverrunError:
                await self._abridge()
        with self._process.unread():
            await self._turnstile.go_through()  # Reading from a full buffer never waits.
        return jsonrpc.decode_message(self._abridged.popleft()) if self._abridged else jsonrpc.read_line(line)

    async def _abridge(self) -> None:
        """Passes the line on in pieces, so that it is never whole in this process."""
        async with helper("kirocrew.agents.abridge", line_bytes=MAX_ABRIDGED_BYTES) as abridger:
            length, piece = 0, b""
            while not piece.endswith(b"\n"):
                try:
                    piece = await self._stdout.readuntil()
                except asyncio.LimitOverrunError as more:
                    piece = await self._stdout.readexactly(more.consumed)
                if (length := length + len(piece)) > jsonrpc.MAX_LINE_BYTES:
                    raise jsonrpc.Disconnected(f"It sent a line of over {jsonrpc.MAX_LINE_BYTES // 2**20} MiB.")
                abridger.write(piece)
            self._abridged += [line async for line in abridger.stdout]
