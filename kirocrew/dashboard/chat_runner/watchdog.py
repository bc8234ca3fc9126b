"""Watches a prompt for silence and a turn for its time limit."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.clock import Clock


class OutOfTime(Exception):
    pass


class Watchdog:
    def __init__(self, clock: Clock, stall_seconds: float, time_limit: float) -> None:
        self._clock, self._stall_seconds = clock, stall_seconds
        self._heard_at = self._paused_at = clock.monotonic()
        self._deadline = self._heard_at + time_limit
        self._pauses = 0
        self._wake = asyncio.Event()

    @property
    def silent_for(self) -> float:
        return self._clock.monotonic() - self._heard_at

    def heard(self) -> None:
        self._heard_at = self._clock.monotonic()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """While an approval waits, neither silence nor time counts."""
        if not self._pauses:
            self._paused_at = self._clock.monotonic()
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1
            self.heard()
            if not self._pauses:
                self._deadline += self._heard_at - self._paused_at
            self._wake.set()

    async def watch(self, reply: asyncio.Future[Any], tool_is_running: Callable[[], bool]) -> None:
        """Returns when the reply is there."""
        reply.add_done_callback(lambda _: self._wake.set())
        self.heard()
        while not reply.done():
            self._wake.clear()
            if self._pauses:
                await self._wake.wait()
                continue
            left = self._deadline - self._clock.monotonic()
            if left <= 0:
                raise OutOfTime
            if tool_is_running():
                self.heard()
            if self.silent_for >= self._stall_seconds:
                raise Failure(FailureKind.STALLED, f"It was silent for {self._stall_seconds:g} seconds.")
            await self._clock.wait(self._wake, min(left, self._stall_seconds - self.silent_for))
