"""Colours the code in a piece of HTML, in a process of its own: one pattern of a lexer's can run for minutes."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import msgspec

from kirocrew.agents.helper import Helper
from kirocrew.gateway import Gateway
from kirocrew.log import log

MARK = "<!--code-->"
"""On either side of a language, a line end and escaped code. No text can forge it, since text has its `<` escaped."""
IDLE_SECONDS = 600
PATIENCE_SECONDS = 3


def attach(gateway: Gateway) -> None:
    gateway.services.append(gateway.part(Highlighter).stand_by)


class Highlighter:
    def __init__(self, gateway: Gateway) -> None:
        self._clock, self._in_use = gateway.clock, asyncio.Lock()
        self._helper = Helper("kirocrew.dashboard.pages.rendering.highlight", gateway.clock, IDLE_SECONDS)

    async def stand_by(self) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            await self._helper.close()

    async def colour(self, html: str) -> str:
        if MARK not in html:
            return html
        parts = html.split(MARK)

        async def question() -> AsyncIterator[bytes]:
            yield msgspec.json.encode(parts[1::2]) + b"\n"

        try:
            async with contextlib.AsyncExitStack() as in_use:
                async with self._clock.timeout(PATIENCE_SECONDS):
                    await in_use.enter_async_context(self._in_use)
                async with self._clock.timeout(PATIENCE_SECONDS):  # Afresh, since running out here ends the process.
                    [answer] = await self._helper.ask(question())
            parts[1::2] = msgspec.json.decode(answer)
        except (ChildProcessError, TimeoutError) as error:
            log().warning("highlighting_failed", error=repr(error))
            parts[1::2] = [block.partition("\n")[2] for block in parts[1::2]]
        return "".join(parts)
