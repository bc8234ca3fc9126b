"""The live agents, one for each slot: kept between turns, ended when idle or in the way, started again on demand."""

import asyncio
import contextlib
import os
import secrets
from collections.abc import AsyncIterator
from pathlib import Path

from kirocrew import tokens
from kirocrew.agents import acp, catalog
from kirocrew.agents.client import Agent
from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.clock import Timer
from kirocrew.home import Home
from kirocrew.ids import SlotId
from kirocrew.store import Store
from kirocrew.tasks import Tasks
from kirocrew.turnstile import Turnstile

LINES_A_PASS = 16  # Of all agents together, so that a request never waits behind a hundred replies.
LONGEST_START_SECONDS = 1  # A start that takes longer may be waiting for a network, so the next one begins.


def state_folder(home: Home, slot_id: SlotId) -> Path:
    return home.agents / str(slot_id)


class AgentPool:
    def __init__(self, store: Store) -> None:
        self.tools_url: str | None = None
        self._store = store
        self._agents: dict[SlotId, Agent] = {}
        self._idle: dict[SlotId, Timer] = {}
        self._leaving: set[Agent] = set()
        self._tasks = Tasks()
        self._turnstile = Turnstile(LINES_A_PASS)
        self._processors = asyncio.Semaphore(max((os.cpu_count() or 1) - 1, 1))

    def __len__(self) -> int:
        return len(self._agents)

    @contextlib.asynccontextmanager
    async def room_to_start(self, slot_id: SlotId) -> AsyncIterator[None]:
        """One start for each processor but one, which is left to the gateway."""
        with contextlib.ExitStack() as processor:
            if slot_id not in self._agents:
                await self._processors.acquire()
                processor.callback(self._processors.release)
                processor.callback(self._store.clock.call_later(LONGEST_START_SECONDS, processor.close).cancel)
            yield

    def take(self, slot: Slot) -> Agent:
        """The slot's agent, as the settings now describe it. Give it back with `rest` or `end`."""
        settings, home = self._store.config.settings, self._store.home
        name, folder = slot.agent or catalog.default(settings), slots.working_folder(slot, home, settings)
        spec = catalog.spec(name, settings, home, state_folder(home, slot.id), folder=folder)
        agent = self._agents.get(slot.id)
        if agent and agent.alive and (agent.spec, agent.folder) == (spec, folder):
            self._wake(slot.id)
            return agent
        self.end(slot.id)
        while self._idle and len(self._agents) >= settings.agent.max_running:
            self.end(next(iter(self._idle)))
        # On another machine our loopback address is somebody else's, who must not be handed a token.
        tools = None if spec.remote_folder else self._tools()
        agent = self._agents[slot.id] = Agent(spec, folder, tools, self._store.clock, self._turnstile)
        return agent

    def rest(self, slot_id: SlotId) -> None:
        if slot_id in self._agents:
            seconds = self._store.config.settings.agent.idle_minutes * 60
            self._wake(slot_id)
            self._idle[slot_id] = self._store.clock.call_later(seconds, lambda: self.end(slot_id))

    def end(self, slot_id: SlotId) -> None:
        self._wake(slot_id)
        if agent := self._agents.pop(slot_id, None):
            self._leaving.add(agent)
            self._tasks.start(agent.end()).add_done_callback(lambda _: self._leaving.discard(agent))

    def slot_of(self, token: str) -> SlotId | None:
        """An agent's token names its slot, and lives exactly as long as its process."""
        offered = f"Bearer {token}".encode(errors="replace")
        for slot_id, agent in self._agents.items():
            if agent.tools and agent.alive and secrets.compare_digest(agent.tools.headers[0].value.encode(), offered):
                return slot_id
        return None

    async def close(self) -> None:
        for slot_id in list(self._agents):
            self.end(slot_id)
        for agent in list(self._leaving):
            await agent.end()
        await self._tasks.close()

    def _wake(self, slot_id: SlotId) -> None:
        if timer := self._idle.pop(slot_id, None):
            timer.cancel()

    def _tools(self) -> acp.McpServer | None:
        if self.tools_url is None:
            return None
        return acp.McpServer("kirocrew", self.tools_url, [acp.Header("Authorization", f"Bearer {tokens.new_secret()}")])
