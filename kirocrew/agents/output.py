"""An agent's stdout as messages, none of which is large enough to hold the event loop."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator

from kirocrew import jsonrpc
from kirocrew.agents.helper import Helper, line_in_pieces
from kirocrew.agents.process import LINE_BYTES, AgentProcess
from kirocrew.clock import Clock
from kirocrew.text import json_weight
from kirocrew.turnstile import Turnstile

ABRIDGER_IDLE_SECONDS = 10


class Output:
    """Its maker must close `abridger`."""

    def __init__(self, process: AgentProcess, turnstile: Turnstile, clock: Clock) -> None:
        self.abridger = Helper("kirocrew.agents.abridge", clock, ABRIDGER_IDLE_SECONDS)
        self._process, self._turnstile = process, turnstile
        self._abridged: deque[bytes] = deque()

    async def receive(self) -> jsonrpc.Message | None:
        line = b"" if self._abridged else await self._read()
        with self._process.unread():
            await self._turnstile.go_through()  # Reading from a full buffer never waits.
        return jsonrpc.decode_message(self._abridged.popleft()) if self._abridged else jsonrpc.read_line(line)

    async def _read(self) -> bytes:
        """The next line, or nothing if it has been abridged."""
        whole = b""
        with contextlib.suppress(asyncio.LimitOverrunError):
            if json_weight(whole := await self._process.stdout.readuntil()) <= LINE_BYTES:
                return whole
        try:
            self._abridged += await self.abridger.ask(self._long_line(whole))
        except ChildProcessError as error:
            raise jsonrpc.Disconnected(f"A long line of its output could not be read. {error}") from error
        return b""

    async def _long_line(self, whole: bytes) -> AsyncIterator[bytes]:
        if whole:
            yield whole
            return
        length = 0
        async for piece in line_in_pieces(self._process.stdout):
            if (length := length + len(piece)) > jsonrpc.MAX_LINE_BYTES:
                raise jsonrpc.Disconnected(f"It sent a line of over {jsonrpc.MAX_LINE_BYTES // 2**20} MiB.")
            yield piece
