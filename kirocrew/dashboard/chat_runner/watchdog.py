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
        self._heard_at = self._worked_at = self._paused_at = clock.monotonic()
        self._deadline = self._heard_at + time_limit
        self._pauses = 0
        self._verdict: Failure | None = None
        self._wake = asyncio.Event()

    @property
    def failing_for(self) -> float:
        """The time since the agent last got anything done, its own retries included."""
        return self._clock.monotonic() - self._worked_at

    @property
    def time_left(self) -> float:
        return self._deadline - self._clock.monotonic()

    def heard(self) -> None:
        self._heard_at = self._clock.monotonic()

    def worked(self) -> None:
        self._heard_at = self._worked_at = self._clock.monotonic()

    def trip(self, failure: Failure) -> None:
        """Gives up on the prompt that is being watched."""
        self._verdict = failure
        self._wake.set()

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
            self.worked()
            if not self._pauses:
                self._deadline += self._heard_at - self._paused_at
            self._wake.set()

    async def watch(self, reply: asyncio.Future[Any], tool_is_running: Callable[[], bool]) -> None:
        """Returns when the reply is there."""
        reply.add_done_callback(lambda _: self._wake.set())
        self.worked()
        self._verdict = None
        while not reply.done():
            self._wake.clear()
            if self._verdict:
                raise self._verdict
            if self._pauses:
                await self._wake.wait()
                continue
            if self.time_left <= 0:
                raise OutOfTime
            if tool_is_running():
                self.heard()
            patience = self._heard_at + self._stall_seconds - self._clock.monotonic()
            if patience <= 0:
                raise Failure(FailureKind.STALLED, f"It was silent for {self._stall_seconds:g} seconds.")
            await self._clock.wait(self._wake, min(self.time_left, patience))
