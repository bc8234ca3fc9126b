"""One turn's run: a seat, an agent, the prompt, the retry ladder, and exactly one close."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import msgspec

from kirocrew.agents import failures
from kirocrew.agents.client import Agent
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.chat import approvals, recall, slots, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import SlotChanged
from kirocrew.chat.model import Slot, Turn
from kirocrew.dashboard.chat_runner import compression, prompt
from kirocrew.dashboard.chat_runner.agent_pool import AgentPool
from kirocrew.dashboard.chat_runner.ladder import RUNGS, Ladder
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn
from kirocrew.dashboard.chat_runner.seats import Seats
from kirocrew.dashboard.chat_runner.turn_output import TurnOutput
from kirocrew.dashboard.chat_runner.watchdog import OutOfTime
from kirocrew.ids import SlotId
from kirocrew.log import log
from kirocrew.redaction import redact
from kirocrew.store import Db, Store, Tx

T = TypeVar("T")

HELD_LOOK_SECONDS = 0.1

# After any other failure the agent may be stuck, or have commands running, so it is ended.
_AGENT_IS_SOUND = {Ending.COMPLETED, Ending.TRANSIENT_GIVE_UP, Ending.REFUSAL, Ending.CONTEXT_OVERFLOW}


class Halted(Exception):
    """The turn was stopped or closed while it was getting ready."""


class TurnRun:
    def __init__(
        self, store: Store, pool: AgentPool, seats: Seats, is_held: Callable[[SlotId], bool], slot: Slot, turn: Turn
    ) -> None:
        self.turn = turn
        self.output: TurnOutput | None = None
        self._store, self._pool, self._seats, self._slot = store, pool, seats, slot
        self._is_held = is_held
        self._agent: Agent | None = None
        self._prompted: Agent | None = None
        self._prompted_session: str | None = None
        self._work: asyncio.Task[None] | None = None
        self._interruption: Outcome | None = None

    def interrupt(self, outcome: Outcome) -> None:
        """Ends the run from outside, in whatever phase it is."""
        if self._interruption is None:
            self._interruption = outcome
            if self._work:
                self._work.cancel()

    async def run(self) -> None:
        """Cancelling this, as a shutdown does, leaves the turn open, just as a crash would."""
        try:
            outcome = await self._outcome()
            if outcome.ending not in _AGENT_IS_SOUND or (self._agent and self._agent.busy):
                await self._end_agent()
            if self.output:
                self.output.reply.release()
            await self._store.insist(self._close, outcome)
        except asyncio.CancelledError:
            if self.output:
                self.output.reply.release()
                self.output.reply.keep()
            raise
        finally:
            self._seats.leave(self.turn.id)
        self.output = self._work = None  # Both lead back here, so the reply would wait for a full collection.
        if self._interruption:  # A Stop that came during the close ends the agent too.
            self._pool.end(self._slot.id)
        self._pool.rest(self._slot.id)

    async def _outcome(self) -> Outcome:
        if self._interruption:
            return self._interruption
        self._work = asyncio.create_task(self._climb())
        try:
            await self._work
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if self._interruption is None or (task and task.cancelling()):
                raise
            return self._interruption
        except Failure as failure:
            detail = redact(str(failure), self.output.keys if self.output else ())
            return Outcome(RUNGS[failure.kind].ending, detail, failure.retry_after)
        except OutOfTime:
            return Outcome(Ending.TURN_TIMEOUT)
        except Halted:
            return Outcome(Ending.STOPPED)
        except Exception:  # noqa: BLE001 - whatever went wrong, the turn must end
            log().exception("turn_run_failed", turn=self.turn.id)
            return Outcome(Ending.TURN_FAILED, "The gateway failed. `kirocrew logs` shows why.")
        return Outcome(Ending.COMPLETED)

    async def _climb(self) -> None:
        self._check()
        while self.turn.unattended and self._is_held(self._slot.id):
            await self._store.clock.sleep(HELD_LOOK_SECONDS)
        seated = self._seats.ask(self.turn.id, attended=not self.turn.unattended)
        if not seated.is_set():
            await self._store.insist(self._show_waiting, True)
            await seated.wait()
            await self._store.insist(self._show_waiting, False)
        output = self.output = TurnOutput(self._store, self._seats, self._slot, self.turn, self.interrupt)
        ladder, tools_finished = Ladder(), 0
        while True:
            try:
                return await self._attempt(output)
            except Failure as failure:
                if output.tools.finished > tools_finished:
                    ladder, tools_finished = Ladder(), output.tools.finished
                wait = ladder.wait_after(failure, output.watchdog.failing_for)
                if wait is None:
                    raise
                if wait >= output.watchdog.time_left:
                    raise OutOfTime from None
                await self._clear_up(output, failure)
                await output.retries.show(failure, wait)
            await self._store.clock.sleep(wait)

    async def _clear_up(self, output: TurnOutput, failure: Failure) -> None:
        """Leaves nothing of a failed attempt open."""
        lost = failure.kind is FailureKind.SESSION_LOST
        if lost or (self._agent and self._agent.busy):
            await self._end_agent()
        if lost:
            await self._store.insist(slots.forget_agent_session, self._slot.id)
        output.withdraw_approvals()
        await self._store.insist(approvals.cancel_all, self._slot.id, self.turn.id)
        await output.reply.end_row()
        await output.tools.abandon()

    async def _attempt(self, output: TurnOutput) -> None:
        while compression.is_due(self._store.db, self.turn):
            await self._compress(output)
        agent = await self._attach()
        takes_images, progressed = agent.capabilities.prompt_capabilities.image, output.progressed
        knows_turn = progressed and self._prompted_session == agent.session_id

        def build(db: Db, slot: Slot) -> list[bytes]:
            opening = [] if knows_turn else prompt.opening(db, slot, self.turn, takes_images)
            going_on = prompt.after_retry(db, self.turn) if progressed else []
            return [msgspec.json.encode(block) for block in opening + going_on]

        slot, content = await self._read_history(build)
        if slot.agent_session != agent.session_id:  # A link has ended that session, which knows an app's notes.
            await self._attempt(output)
            return
        self._prompted, self._prompted_session = agent, agent.session_id
        await self._ask(agent, content, output)
        if not output.progressed:
            raise Failure(FailureKind.UNKNOWN, "The agent gave no reply.")

    async def _compress(self, output: TurnOutput) -> None:
        budget = recall.BUDGET
        while True:
            await self._store.insist(slots.forget_agent_session, self._slot.id)
            async with self._pool.room_to_start(self._slot.id):
                agent = self._agent = self._pool.take(self._check())
                await agent.attach(None, self._store.config.settings.agent.start_timeout_seconds)
            slot, (content, used) = await self._read_history(
                partial(compression.request, turn=self.turn, budget=budget)
            )
            summary = compression.Summary()
            try:
                await self._ask(agent, [msgspec.json.encode(block) for block in content], output, summary)
                break
            except Failure as failure:
                budget = used // 2
                if failure.kind is not FailureKind.CONTEXT_OVERFLOW or budget < compression.SMALLEST_INPUT:
                    raise
        if not summary.text.strip():
            raise Failure(FailureKind.UNKNOWN, "The agent gave no summary.")
        await self._store.insist(compression.store, slot, self.turn, summary.text.strip(), output.keys)

    async def _ask(
        self, agent: Agent, content: list[bytes], output: TurnOutput, summary: compression.Summary | None = None
    ) -> None:
        output.begin_prompt(agent.known, summary)
        agent.listener = output
        try:
            reply = agent.prompt(content)
            await output.watchdog.watch(reply, lambda: output.tools.running > 0)
            result = await agent.result(reply.result())
        except Failure as failure:
            agent.listener = None
            await output.end_prompt(failure)
            if failure.kind is FailureKind.STALLED and output.speech.retrying:
                raise output.speech.retrying from None
            raise
        await output.end_prompt(None)
        output.count_tokens(result.usage)
        if result.stop_reason == "cancelled" and output.rejected:
            return  # This is how some agents end the turn when a person says no.
        if reported := output.speech.failure() or failures.from_result(result):
            raise reported

    async def _attach(self) -> Agent:
        async with self._pool.room_to_start(self._slot.id):
            slot = self._check()
            agent = self._agent = self._pool.take(slot)
            seconds = self._store.config.settings.agent.start_timeout_seconds
            session_id = await agent.attach(slot.agent_session, seconds)
        if session_id != slot.agent_session and not await self._store.insist(self._remember, slot, agent):
            return await self._attach()
        return agent

    async def _read_history(self, build: Callable[[Db, Slot], T]) -> tuple[Slot, T]:
        """In a thread, since a chat may be long. Await nothing between this and the prompt, or a Stop could slip in."""
        while True:
            slot = self._check()
            built = await self._store.read(build, slot)
            if self._check() == slot:  # A link changes what the agent may be told.
                return slot, built

    def _check(self) -> Slot:
        turn = turns.if_open(self._store.db, self.turn.id)
        if turn is None or turn.stopping:
            raise Halted
        return slots.get(self._store.db, self._slot.id)

    async def _end_agent(self) -> None:
        if self.output:
            self.output.withdraw_approvals()
        if self._agent:
            await self._agent.cancel()
            await self._agent.end()
        self._pool.end(self._slot.id)

    def _remember(self, tx: Tx, slot: Slot, agent: Agent) -> bool:
        """False if the slot was given another agent or folder while this one started."""
        now = slots.find(tx, slot.id)
        if now is None or (now.agent, now.folder) != (slot.agent, slot.folder):
            return False
        slots.forget_agent_session(tx, slot.id)
        slots.update(tx, slot.id, agent=agent.spec.name, agent_session=agent.session_id)
        return True

    def _show_waiting(self, tx: Tx, waiting: bool) -> None:
        tx.run("UPDATE turns SET waiting = ? WHERE id = ? AND ending IS NULL", waiting, self.turn.id)
        tx.touch(SlotChanged(self._slot.id))

    def _close(self, tx: Tx, outcome: Outcome) -> None:
        if self.output:
            self.output.finish(tx)
        slot = slots.find(tx, self._slot.id)
        same_session = slot is not None and slot.agent_session == self._prompted_session
        answered = same_session and self._prompted is not None and self._prompted.answered
        progressed = self.output is not None and self.output.progressed
        close_turn(tx, self.turn.id, Outcome(outcome.ending, outcome.detail, outcome.retry_after, progressed, answered))
