"""A clock that runs as usual, and that a test can also move on without waiting."""

import asyncio

from kirocrew.clock import Clock


class _Timer:
    def __init__(self, clock, due, callback):
        self.clock, self.due, self.callback = clock, due, callback
        self.handle = None

    def schedule(self):
        if self.handle:
            self.handle.cancel()
        self.handle = asyncio.get_running_loop().call_later(max(self.due - self.clock.monotonic(), 0), self.fire)

    def fire(self):
        self.clock.timers.discard(self)
        self.callback()

    def cancel(self):
        self.clock.timers.discard(self)
        self.handle.cancel()


class SkippingClock(Clock):
    def __init__(self):
        self.timers = set()
        self.jitter = 0.0
        self._skipped = self._jumped = 0.0

    def now(self):
        return super().now() + self._skipped + self._jumped

    def monotonic(self):
        return super().monotonic() + self._skipped

    def random(self):
        return self.jitter

    def call_later(self, seconds, callback):
        timer = _Timer(self, self.monotonic() + seconds, callback)
        self.timers.add(timer)
        timer.schedule()
        return timer

    def skip(self, seconds):
        """That much time passes. Timers that have come due fire, in order."""
        self._skipped += seconds
        for timer in sorted(self.timers, key=lambda timer: timer.due):
            timer.schedule()

    def jump(self, seconds):
        """Somebody sets the wall clock, forward or back. Timers do not notice."""
        self._jumped += seconds
