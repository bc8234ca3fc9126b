"""A real gateway that moves only when told to: no listener, agents or threads, and a clock that stands still."""

import asyncio
import itertools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from kirocrew import audit, config
from kirocrew.callers import GATEWAY
from kirocrew.clock import Clock
from kirocrew.dashboard.app import modules
from kirocrew.errors import ApiError
from kirocrew.events import Event
from kirocrew.gateway import Gateway
from kirocrew.home import Home

MORE_THAN_IS_FREE = "x" * 1_000_000


class Timer:
    def __init__(self, clock, due, callback):
        self.clock, self.due, self.callback = clock, due, callback

    def cancel(self):
        self.clock.timers.pop(self, None)


class StillClock(Clock):
    def __init__(self):
        self.timers = {}
        self.elapsed, self.set_to = 0.0, 1_800_000_000.0
        self._latest = 0.0

    def set(self, seconds):
        """Moves the wall clock, and no timer."""
        self._latest = self.latest()
        self.set_to += seconds

    def latest(self):
        """The latest time that it has ever shown."""
        return max(self._latest, self.now())

    def now(self):
        return self.set_to + self.elapsed

    def monotonic(self):
        return self.elapsed

    def random(self):
        return 0.5

    def call_later(self, seconds, callback):
        timer = Timer(self, self.elapsed + seconds, callback)
        self.timers[timer] = None
        return timer

    def ring(self):
        for timer in sorted((each for each in self.timers if each.due <= self.elapsed), key=lambda each: each.due):
            if timer in self.timers:
                timer.cancel()
                timer.callback()


class LoopWithoutThreads(asyncio.SelectorEventLoop):
    """What would go to a thread runs in the loop's next step, so that a seed always gives the same order of events."""

    def run_in_executor(self, executor, function, *arguments):
        async def call():
            return function(*arguments)

        return self.create_task(call())


class Request(Event, frozen=True):
    """Marks where in the order of events a caller's transition began."""

    transition: Callable
    then: Callable | None


class Rig:
    """`hear` gets each committed event. A request's `then` gets its result, before the events that it caused."""

    def __init__(self, settings, hear, prepare):
        self.clock = StillClock()
        self.batch = []
        self._hear, self._prepare = hear, prepare
        self._folder = tempfile.TemporaryDirectory(prefix="kirocrew-machine-")
        self._homes = (Home(Path(self._folder.name) / str(number)) for number in itertools.count())
        self._loop = asyncio.Runner(loop_factory=LoopWithoutThreads)
        self._heard = []
        self.gateway = None
        self.run(self._boot(next(self._homes), settings))

    def run(self, work):
        return self._loop.get_loop().run_until_complete(work)

    def close(self):
        self.run(self.gateway.close())
        self._loop.close()
        self._folder.cleanup()

    def commit(self, disk_full_at=None):
        """Hands over the waiting requests at once. A full disk fails the write that is put in among them."""
        pages = self.gateway.store.writer.execute
        if disk_full_at is not None:
            pages("PRAGMA max_page_count = 1")  # SQLite raises it to the size that the file has.
            too_much = Request(lambda tx: audit.record(tx, MORE_THAN_IS_FREE, GATEWAY), None)
            self.batch.insert(disk_full_at % (len(self.batch) + 1), too_much)
        results = self.run(self._submit())
        if disk_full_at is not None:
            pages("PRAGMA max_page_count = 1000000")
            assert too_much not in results
        self._tell(results)

    def crash(self, settings):
        """Starts anew from the files as they are when the waiting requests have run and their commit has not."""
        old, new = self.gateway, next(self._homes)
        before_the_crash = []

        def power_off(tx):
            shutil.copytree(old.home.path, new.path, ignore=shutil.ignore_patterns("*-shm", "search"))
            before_the_crash.extend(self._heard)

        self.batch.append(Request(power_off, None))
        self.run(self._submit())
        self.run(old.close())
        self._heard = before_the_crash
        self._tell({})
        self.run(self._boot(new, settings))

    def change_settings(self, changes):
        self.run(self.gateway.config.change(changes))
        self.commit()

    async def _boot(self, home, settings):
        home.create()
        if settings:
            config.save(home.config, settings)
        gateway = self.gateway = Gateway(home, self.clock)
        await gateway.runner.close()  # The machine plays the agent.
        gateway.runner.warm = lambda slot: None
        for module in modules():
            getattr(module, "attach", id)(gateway)
        for kind in _kinds(Event):
            gateway.events.subscribe(kind, lambda event: self._heard.append(event))
        await self._prepare(gateway)
        await gateway.recover()
        gateway.begin()

    async def _submit(self):
        def marked(tx, request):
            tx.emit(request)
            return request.transition(tx)

        replies = {request: self.gateway.run(marked, request) for request in self.batch}
        self.batch = []
        await self._come_to_rest()
        for reply in replies.values():
            if not isinstance(reply.exception(), ApiError | None):
                raise reply.exception()
        return {request: reply.result() for request, reply in replies.items() if not reply.exception()}

    async def _come_to_rest(self):
        """Lets the gateway's own tasks, the resume passes among them, do all that they can at this time."""
        quiet = 0
        while quiet < 2:
            heard = len(self._heard)
            self.clock.ring()
            for _ in range(5):
                await asyncio.sleep(0)
            await self.gateway.run(lambda tx: None)
            quiet = quiet + 1 if len(self._heard) == heard else 0

    def _tell(self, results):
        heard, self._heard = self._heard, []
        committed = [event for event in heard if isinstance(event, Request)]
        assert committed == list(results), "what was acknowledged is not what was committed"
        for event in heard:
            if not isinstance(event, Request):
                self._hear(event)
            elif event.then:
                event.then(results[event])


def _kinds(kind):
    return [kind, *(each for subclass in kind.__subclasses__() for each in _kinds(subclass))]
