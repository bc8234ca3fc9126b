"""The one source of time, waiting and randomness, so that tests can replace it and never wait."""

import asyncio
import contextlib
import random
import time
from collections.abc import AsyncIterator, Callable
from datetime import UTC, datetime
from typing import Protocol


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    def now(self) -> float:
        """Seconds since the epoch, for whatever is stored. It can jump."""
        return time.time()

    def monotonic(self) -> float:
        """Seconds that only move forward, for durations."""
        return time.monotonic()

    def random(self) -> float:
        """A number from 0 up to 1, for jitter."""
        return random.random()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(seconds, callback)

    @contextlib.asynccontextmanager
    async def timeout(self, seconds: float) -> AsyncIterator[None]:
        """`asyncio.timeout`, by this clock."""
        async with asyncio.timeout(None) as deadline:
            timer = self.call_later(seconds, lambda: deadline.reschedule(0))
            try:
                yield
            finally:
                timer.cancel()

    async def wait(self, event: asyncio.Event, seconds: float | None) -> None:
        """Returns when the event is set or the time is up, whichever is first."""
        with contextlib.suppress(TimeoutError):
            async with contextlib.nullcontext() if seconds is None else self.timeout(seconds):
                await event.wait()

    async def sleep(self, seconds: float) -> None:
        await self.wait(asyncio.Event(), seconds)


def iso(timestamp: float) -> str:
    """A stored time as the API gives it."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="microseconds")
