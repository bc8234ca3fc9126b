"""Our own modules as programs, for work that would hold the event loop even from a thread."""

import asyncio
import os
import sys
from collections.abc import AsyncIterable, AsyncIterator
from pathlib import Path

from kirocrew.agents.catalog import AgentSpec
from kirocrew.agents.process import AgentProcess
from kirocrew.clock import Clock, Timer


async def start(module: str, *arguments: str) -> AgentProcess:
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    spec = AgentSpec(module, [sys.executable, "-P", "-m", module, *arguments], env)
    return await AgentProcess.start(spec, Path("/"))


class Helper:
    """One that answers each line with some lines and an empty one. It starts when asked, and ends when idle."""

    def __init__(self, module: str, clock: Clock, idle_seconds: float) -> None:
        self._module, self._clock, self._idle_seconds = module, clock, idle_seconds
        self._process: AgentProcess | None = None
        self._idle: Timer | None = None
        self._ending: set[asyncio.Task[str]] = set()

    async def ask(self, line: AsyncIterable[bytes]) -> list[bytes]:
        """One at a time. Raises `ChildProcessError` if the program fails."""
        if self._idle:
            self._idle.cancel()
        try:
            process = self._process = self._process or await self._start()
            async for piece in line:
                process.write(piece)
            answer = await _answer(process)
        except BaseException:
            self._end()  # The rest of this answer must not be taken for the next.
            raise
        self._idle = self._clock.call_later(self._idle_seconds, self._end)
        return answer

    async def close(self) -> None:
        self._end()
        if self._ending:
            await asyncio.wait(self._ending)

    async def _start(self) -> AgentProcess:
        try:
            return await start(self._module)
        except OSError as error:
            raise ChildProcessError(f"{self._module} did not start: {error}") from error

    def _end(self) -> None:
        if self._idle:
            self._idle.cancel()
        if self._process:
            self._ending.add(task := asyncio.create_task(self._process.end()))
            task.add_done_callback(self._ending.discard)
            self._process = None


async def _answer(process: AgentProcess) -> list[bytes]:
    lines = []
    try:
        while (line := b"".join([piece async for piece in line_in_pieces(process.stdout)])) != b"\n":
            lines.append(line)
    except (asyncio.IncompleteReadError, ConnectionError) as error:
        raise ChildProcessError(f"The helper ended with status {await process.wait()}.") from error
    return lines


async def line_in_pieces(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    piece = b""
    while not piece.endswith(b"\n"):
        try:
            piece = await stream.readuntil()
        except asyncio.LimitOverrunError as more:
            piece = await stream.readexactly(more.consumed)
        yield piece
