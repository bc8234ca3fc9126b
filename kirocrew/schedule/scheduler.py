"""The part of cron that waits: one timer for all jobs, and a task for each command that runs."""

import asyncio

from kirocrew.chat.events import WaitingChanged
from kirocrew.gateway import Gateway
from kirocrew.schedule import commands, history, manifests, reactions, results, runs
from kirocrew.schedule.history import RunId
from kirocrew.schedule.jobs import Job, JobsChanged
from kirocrew.store import Tx

LOOK_EVERY_SECONDS = 15
"""A timer notices neither a clock that is set nor a machine that sleeps, so no wait is longer than this."""

MAX_COMMANDS_AT_ONCE = 8
START_EVERY_SECONDS = 0.03  # Of real time. Side by side, the starts would take every processor.


class Scheduler:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._changed = asyncio.Event()
        self._commands: dict[RunId, asyncio.Task[None]] = {}
        self._due: dict[RunId, Job] = {}
        self._line: asyncio.Queue[RunId] = asyncio.Queue()

    def attach(self) -> None:
        events = self._gateway.events
        reactions.register(events)
        manifests.register(events)
        events.subscribe(JobsChanged, lambda _: self._changed.set())
        events.subscribe(runs.CommandDue, self._command_due)
        events.subscribe(runs.CommandUnwanted, self._end_command)
        events.subscribe(WaitingChanged, self._deliver_waiting)
        self._gateway.services += self._keep_time, self._start_commands

    async def _keep_time(self) -> None:
        gateway = self._gateway
        while True:
            self._changed.clear()
            seconds = runs.seconds_until_due(gateway.db, gateway.clock.now())
            if seconds == 0:
                await gateway.store.insist(runs.fire_due)
            else:
                await gateway.clock.wait(self._changed, seconds and min(seconds, LOOK_EVERY_SECONDS))

    def _command_due(self, event: runs.CommandDue) -> None:
        self._due[event.run_id] = event.job
        self._line.put_nowait(event.run_id)

    def _end_command(self, event: runs.CommandUnwanted) -> None:
        self._due.pop(event.run_id, None)
        if task := self._commands.get(event.run_id):
            task.cancel()

    async def _start_commands(self) -> None:
        while True:
            run_id = await self._line.get()
            while len(self._commands) >= MAX_COMMANDS_AT_ONCE:
                await asyncio.wait(self._commands.values(), return_when=asyncio.FIRST_COMPLETED)
            if job := self._due.pop(run_id, None):
                self._start_command(run_id, job)
                await asyncio.sleep(START_EVERY_SECONDS)

    def _start_command(self, run_id: RunId, job: Job) -> None:
        task = self._commands[run_id] = self._gateway.tasks.start(self._run_command(run_id, job))
        task.add_done_callback(lambda _: self._commands.pop(run_id))

    async def _run_command(self, run_id: RunId, job: Job) -> None:
        await self._gateway.store.insist(record_command, run_id, await commands.execute(self._gateway, job))

    def _deliver_waiting(self, event: WaitingChanged) -> None:
        if results.any_waiting(self._gateway.db, event.slot_id):
            self._gateway.tasks.start(self._gateway.store.insist(results.deliver_waiting, event.slot_id))


def record_command(tx: Tx, run_id: RunId, result: commands.Result) -> None:
    """Unless the run was stopped, or its job deleted, meanwhile."""
    if (run := history.find(tx, run_id)) and run.ended_at is None:
        runs.end(tx, run, result.status, result.reason, result.detail, result.output)
