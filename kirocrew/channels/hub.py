"""The channels of a running gateway: a connection for each platform that is switched on, and the upkeep."""

import asyncio

from kirocrew.channels import catalog, inbox, mirror, outbox, threads
from kirocrew.channels.connection import CHANGED, Connection
from kirocrew.chat import slots
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId

UPKEEP_SECONDS = 600


class Hub:
    def __init__(self, gateway: Gateway) -> None:
        self.connections: dict[str, Connection] = {}
        self._gateway = gateway
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._changing = asyncio.Lock()
        self._running = False
        self._settings = gateway.settings.channels
        mirror.attach(gateway)
        gateway.services.append(self._run)
        gateway.config.watchers.append(self._follow_settings)
        gateway.runner.holds.append(self._may_have_missed_a_stop)

    async def disconnect(self, name: str) -> None:
        """The next change of settings connects it again, with the tokens that are saved then."""
        if self.connections.pop(name, None):
            task = self._tasks.pop(name)
            task.cancel()
            await asyncio.wait([task])

    def _may_have_missed_a_stop(self, slot_id: SlotId) -> bool:
        db = self._gateway.db
        thread = threads.of_slot(db, slots.root(db, slot_id).id) if slots.find(db, slot_id) else None
        if thread is None or not catalog.settings_of(self._gateway.settings, thread.platform).enabled:
            return False
        connection = self.connections.get(thread.platform)
        return connection is None or connection.may_have_missed_a_stop

    async def _run(self) -> None:
        self._running = True
        await self._follow_settings()
        while True:
            await self._gateway.clock.sleep(UPKEEP_SECONDS)
            await self._give_up_overdue()

    async def _follow_settings(self) -> None:
        if not self._running:
            return
        gateway = self._gateway
        async with self._changing:
            for name in catalog.PLATFORMS:
                wanted = catalog.settings_of(gateway.settings, name)
                if name in self.connections and not (
                    wanted.enabled and wanted.api_url == self.connections[name].api_url
                ):
                    await self.disconnect(name)
                if wanted.enabled and name not in self.connections:
                    self.connections[name] = Connection(gateway, name)
                    self._tasks[name] = gateway.tasks.start(self.connections[name].run())
                if not wanted.enabled and inbox.heard_until(gateway.db, name):
                    await gateway.run(inbox.forget_progress, name)
        if self._settings != gateway.settings.channels:
            self._settings = gateway.settings.channels
            gateway.feed.add(CHANGED, {})

    async def _give_up_overdue(self) -> None:
        gateway = self._gateway
        for name in catalog.PLATFORMS:
            for thread in outbox.waiting_threads(gateway.db, name, gateway.clock.now() - outbox.GIVE_UP_SECONDS):
                await gateway.store.insist(outbox.give_up_overdue, thread)
