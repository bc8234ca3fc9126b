"""Spreads work that arrives all at once over several passes of the event loop, so that no pass is long."""

import asyncio


class Turnstile:
    """Lets `width` tasks through in one pass, in the order they came."""

    def __init__(self, width: int = 1) -> None:
        self._places = asyncio.Semaphore(width)

    async def go_through(self) -> None:
        async with self._places:
            await asyncio.sleep(0)
