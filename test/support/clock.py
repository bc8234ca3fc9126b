"""A clock that runs as usual, and that a test can also pause, or move on without waiting."""

import asyncio
import math

from kirocrew.clock import Clock


class _Timer:
    def __init__(self, clock, due, callback):
        self.clock, self.due, self.callback = clock, due, callback
        self.handle = None

    def schedule(self):
        if self.handle:
            self.handle.cancel()
        left = max(self.due - self.clock.monotonic(), 0)
        if not (left and self.clock.paused_at):
            self.handle = asyncio.get_running_loop().call_later(left, self.fire)

    def fire(self):
        self.clock.timers.discard(self)
        self.callback()

    def cancel(self):
        self.clock.timers.discard(self)
        if self.handle:
            self.handle.cancel()


class SkippingClock(Clock):
    def __init__(self):
        self.timers = set()
        self.jitter = 0.0
        self.paused_at = self._paused_now = None
        self._skipped = self._jumped = 0.0

    def now(self):
        return (self._paused_now or super().now()) + self._skipped + self._jumped

    def monotonic(self):
        return (self.paused_at or super().monotonic()) + self._skipped

    def random(self):
        return self.jitter

    def call_later(self, seconds, callback):
        timer = _Timer(self, self.monotonic() + seconds, callback)
        self.timers.add(timer)
        timer.schedule()
        return timer

    def pause(self):
        """From now on time passes only by `skip`, so a slow machine cannot outlast a short wait."""
        # In whole seconds, so that sums of them are exact.
        self.paused_at, self._paused_now = math.ceil(super().monotonic()), math.ceil(super().now())
        self.skip(0)

    def skip(self, seconds):
        """That much time passes. Timers that have come due fire, in order."""
        self._skipped += seconds
        for timer in sorted(self.timers, key=lambda timer: timer.due):
            timer.schedule()

    def jump(self, seconds):
        """Somebody sets the wall clock, forward or back. Timers do not notice."""
        self._jumped += seconds
