"""The running gateway: the store, the runner and the feed, and the work that goes on beside them."""

import asyncio
import importlib
import shutil
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar, cast

from kirocrew import tokens
from kirocrew.agents import catalog
from kirocrew.chat import armed, erasure
from kirocrew.chat.events import SlotErased
from kirocrew.clock import Clock
from kirocrew.config import Config
from kirocrew.dashboard.chat_runner import boot
from kirocrew.dashboard.chat_runner.agent_pool import state_folder
from kirocrew.dashboard.chat_runner.runner import Runner
from kirocrew.dashboard.feed import Feed
from kirocrew.events import Events
from kirocrew.home import Home
from kirocrew.rates import Rates
from kirocrew.settings import Settings
from kirocrew.store import Store
from kirocrew.tasks import Tasks
from kirocrew.turnstile import Turnstile

T = TypeVar("T")
Service = Callable[[], Coroutine[Any, Any, object]]


class Gateway:
    """Make it, attach the features, `recover`, listen, and then `begin`."""

    def __init__(self, home: Home, clock: Clock | None = None) -> None:
        home.create()
        self.home = home
        self.clock = clock or Clock()
        self.config = Config(home.config)
        self.events = Events()
        self.store = Store(home, self.config, self.clock, self.events)
        self.db, self.run = self.store.db, self.store.run
        home.address.unlink(missing_ok=True)  # Left by a crash. The folder is ours now.
        self.runner = Runner(self.store)
        self.feed = Feed(self.store)
        self.rates = Rates(self.config, self.clock)
        self.reading = Turnstile()
        """One read can hold the event loop for 20 ms, and after a restart every client reads at once."""
        self.tasks = Tasks()
        self.services: list[Service] = []
        """Each is started once the gateway listens, and cancelled when it closes."""
        self.port = 0
        self.started_at = self.clock.now()
        self.cli_token = tokens.new_secret()
        """The owner's token for the CLI, which finds it in the data folder. It dies with the process."""
        self.leaving = asyncio.Event()
        self.restart_wanted = False
        self._parts: dict[object, Any] = {}
        self._passes: asyncio.Task[None] | None = None
        self.events.subscribe(SlotErased, lambda _: self.tasks.start(self._erase()))

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def default_agent(self) -> str:
        return catalog.default(self.settings)

    @property
    def local_url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def url(self) -> str:
        """Where a person reaches the dashboard."""
        return self.settings.server.public_url.rstrip("/") or self.local_url

    def part(self, kind: Callable[["Gateway"], T]) -> T:
        """A feature's one object in this gateway, made when it is first asked for."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return cast(T, self._parts[kind])

    def lock(self, job: str) -> asyncio.Lock:
        """For a job of which only one may run at a time."""
        return cast(asyncio.Lock, self._parts.setdefault(job, asyncio.Lock()))

    async def recover(self) -> None:
        await self.run(boot.recover)

    def begin(self) -> None:
        self.runner.begin(f"{self.local_url}/api/mcp")
        self._follow_resume_switch()
        self.config.watchers.append(self._apply_settings)
        if erasure.next_slot(self.db):
            self.tasks.start(self._erase())
        for service in self.services:
            self.tasks.start(service())

    async def close(self) -> None:
        """Open turns stay open, as after a crash: the next start closes and resumes them."""
        await self.tasks.close()
        await self.runner.close()
        await self.store.close()

    async def finish_erasing(self) -> None:
        """A slot's row goes last, so that a start finds whatever a crash left undone."""
        while slot_id := erasure.next_slot(self.db):
            await asyncio.to_thread(shutil.rmtree, state_folder(self.home, slot_id), ignore_errors=True)
            await self.store.insist(erasure.delete_piece, slot_id)

    async def _erase(self) -> None:
        await self.finish_erasing()
        await self.store.empty_log()

    async def _apply_settings(self) -> None:
        self.runner.seats.fill()
        self._follow_resume_switch()
        await self.run(armed.drop_unwanted, notify=False)

    def _follow_resume_switch(self) -> None:
        if self.settings.dashboard.resume_interrupted_turns and self._passes is None:
            # By name, and only now: with the switch off, the code that resumes unasked is not even loaded.
            passes = importlib.import_module("kirocrew.dashboard.restart_resume")
            self._passes = self.tasks.start(passes.run(self))
