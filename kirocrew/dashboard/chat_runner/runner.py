"""Gives each turn that opens a run, and passes Stop on to it."""

import asyncio
import contextlib
from collections.abc import Callable

from kirocrew.agents.failure_kinds import Failure
from kirocrew.chat import armed, slots
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import Halt, TurnOpened
from kirocrew.dashboard.chat_runner.agent_pool import AgentPool
from kirocrew.dashboard.chat_runner.seats import Seats
from kirocrew.dashboard.chat_runner.turn_run import TurnRun
from kirocrew.ids import RowId, SlotId
from kirocrew.store import Store
from kirocrew.tasks import Tasks
from kirocrew.turnstile import Turnstile


class Runner:
    def __init__(self, store: Store) -> None:
        self.pool = AgentPool(store)
        self.seats = Seats(store.config)
        self.holds: list[Callable[[SlotId], bool]] = []
        """While one says yes, no unattended work begins in the slot: a Stop for it may be on its way."""
        self._store = store
        self._runs: dict[SlotId, dict[TurnRun, asyncio.Task[None]]] = {}
        self._tasks = Tasks()
        self._closing = False
        self._listening = asyncio.Event()
        self._warming = asyncio.Lock()
        self._beginning = Turnstile()
        store.events.subscribe(TurnOpened, self._start)
        store.events.subscribe(Halt, self._halt)

    def begin(self, tools_url: str | None) -> None:
        """Turns that opened during the boot wait for this, since their agents need the gateway's address."""
        self.pool.tools_url = tools_url
        self._listening.set()

    def is_held(self, slot_id: SlotId) -> bool:
        return any(holds(slot_id) for holds in self.holds)

    def streaming(self, slot_id: SlotId) -> dict[RowId, str]:
        """The text of the slot's open row, with the tail that is not stored yet."""
        replies = (run.output.reply for run in self._runs.get(slot_id, ()) if run.output)
        return {reply.row_id: reply.text for reply in replies if reply.row_id is not None}

    def warm(self, slot_id: SlotId) -> None:
        """Starts the slot's agent and loads its session, for an armed resume. It gets no prompt."""
        self._tasks.start(self._warm(slot_id))

    async def close(self) -> None:
        self._closing = True
        await self._tasks.close()
        await self.pool.close()

    async def _warm(self, slot_id: SlotId) -> None:
        async with contextlib.AsyncExitStack() as starting:
            async with self._warming:  # A turn that comes meanwhile waits behind one of these at most.
                await starting.enter_async_context(self.pool.room_to_start(slot_id))
            slot, settings = slots.find(self._store.db, slot_id), self._store.config.settings.agent
            free = slot_id not in self._runs and len(self.pool) < settings.max_running
            if free and slot and slot.agent_session and armed.find(self._store.db, slot_id):
                with contextlib.suppress(Failure):  # The turn will meet the same failure, and report it.
                    agent = self.pool.take(slot)
                    self.pool.rest(slot_id)
                    await agent.attach(slot.agent_session, settings.start_timeout_seconds)

    def _start(self, event: TurnOpened) -> None:
        if not self._closing:
            run = TurnRun(self._store, self.pool, self.seats, self.is_held, event.slot, event.turn)
            runs = self._runs.setdefault(event.slot.id, {})
            runs[run] = self._tasks.start(self._run(run, after=list(runs.values())))

    async def _run(self, run: TurnRun, after: list[asyncio.Task[None]]) -> None:
        slot_id = run.turn.slot_id
        try:
            await self._listening.wait()
            if after:  # A closed turn's agent may still be on its way out.
                await asyncio.wait(after)
            await self._beginning.go_through()
            await run.run()
        finally:
            del self._runs[slot_id][run]
            if not self._runs[slot_id]:
                del self._runs[slot_id]

    def _halt(self, event: Halt) -> None:
        for run in self._runs.get(event.slot_id, ()):
            run.interrupt(Outcome(Ending.STOPPED))
        if event.force or event.slot_id not in self._runs:
            self.pool.end(event.slot_id)
