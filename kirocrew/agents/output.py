"""An agent's stdout as messages, none of which is long enough to hold the event loop."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator

from kirocrew import jsonrpc
from kirocrew.agents.process import AgentProcess, start_helper
from kirocrew.clock import Clock
from kirocrew.turnstile import Turnstile

ABRIDGER_IDLE_SECONDS = 10


class Output:
    """Its maker must `close` it."""

    def __init__(self, process: AgentProcess, turnstile: Turnstile, clock: Clock) -> None:
        self._process, self._turnstile, self._clock = process, turnstile, clock
        self._abridger: AgentProcess | None = None
        self._abridged: deque[bytes] = deque()

    async def receive(self) -> jsonrpc.Message | None:
        line = b""
        if not self._abridged:
            try:
                line = await self._next_line()
            except asyncio.LimitOverrunError:
                await self._abridge()
        with self._process.unread():
            await self._turnstile.go_through()  # Reading from a full buffer never waits.
        return jsonrpc.decode_message(self._abridged.popleft()) if self._abridged else jsonrpc.read_line(line)

    async def close(self) -> str:
        """Ends the abridger, if one runs, and says how it ended."""
        abridger, self._abridger = self._abridger, None
        return await abridger.end() if abridger else ""

    async def _next_line(self) -> bytes:
        if self._abridger:
            with contextlib.suppress(TimeoutError):
                async with self._clock.timeout(ABRIDGER_IDLE_SECONDS):
                    return await self._process.stdout.readuntil()
            await self.close()
        return await self._process.stdout.readuntil()

    async def _abridge(self) -> None:
        try:
            self._abridger = self._abridger or await start_helper("kirocrew.agents.abridge")
        except OSError as error:
            raise jsonrpc.Disconnected(f"A long line of its output could not be read: {error}") from error
        length = 0
        async for piece in _pieces(self._process.stdout):
            if (length := length + len(piece)) > jsonrpc.MAX_LINE_BYTES:
                raise jsonrpc.Disconnected(f"It sent a line of over {jsonrpc.MAX_LINE_BYTES // 2**20} MiB.")
            self._abridger.write(piece)
        try:
            while (line := b"".join([piece async for piece in _pieces(self._abridger.stdout)])) != b"\n":
                self._abridged.append(line)
        except (asyncio.IncompleteReadError, ConnectionError) as error:
            raise jsonrpc.Disconnected(f"A long line of its output could not be read. {await self.close()}") from error


async def _pieces(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    """Of the next line, however long it is."""
    piece = b""
    while not piece.endswith(b"\n"):
        try:
            piece = await stream.readuntil()
        except asyncio.LimitOverrunError as more:
            piece = await stream.readexactly(more.consumed)
        yield piece
