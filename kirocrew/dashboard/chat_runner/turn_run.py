"""One turn's run: a seat, an agent, the prompt, the retry ladder, and exactly one close."""

import asyncio

from kirocrew.agents import failures
from kirocrew.agents.client import Agent
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.chat import approvals, rows, slots, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import SlotChanged
from kirocrew.chat.model import Kind, Role, Slot, Turn
from kirocrew.chat.recall import clip
from kirocrew.dashboard.chat_runner import prompt
from kirocrew.dashboard.chat_runner.agent_pool import AgentPool
from kirocrew.dashboard.chat_runner.ladder import RUNGS, Ladder
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn
from kirocrew.dashboard.chat_runner.seats import Seats
from kirocrew.dashboard.chat_runner.turn_output import TurnOutput
from kirocrew.dashboard.chat_runner.watchdog import OutOfTime
from kirocrew.ids import RowId
from kirocrew.log import log
from kirocrew.redaction import redact
from kirocrew.store import Store, Tx

# After any other failure the agent may be stuck, or have commands running, so it is ended.
_AGENT_IS_SOUND = {Ending.COMPLETED, Ending.TRANSIENT_GIVE_UP, Ending.REFUSAL, Ending.CONTEXT_OVERFLOW}


class Halted(Exception):
    """The turn was stopped or closed while it was getting ready."""


class TurnRun:
    def __init__(self, store: Store, pool: AgentPool, seats: Seats, slot: Slot, turn: Turn) -> None:
        self.turn = turn
        self.output: TurnOutput | None = None
        self._store, self._pool, self._seats, self._slot = store, pool, seats, slot
        self._agent: Agent | None = None
        self._prompted: Agent | None = None
        self._work: asyncio.Task[None] | None = None
        self._interruption: Outcome | None = None
        self._retry_row: RowId | None = None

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
            if outcome.ending not in _AGENT_IS_SOUND:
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
            return Outcome(RUNGS[failure.kind].ending, str(failure), failure.retry_after)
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
        seated = self._seats.ask(self.turn.id)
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
                wait = ladder.wait_after(failure, output.watchdog.silent_for)
                if wait is None:
                    raise
                if failure.kind is FailureKind.STALLED:
                    await self._end_agent()
                await output.reply.end_row()
                await output.tools.abandon()
                self._retry_row = await self._store.insist(self._show_retry, failure, ladder.attempt, wait)
            await self._store.clock.sleep(wait)

    async def _attempt(self, output: TurnOutput) -> None:
        earlier = self._agent and self._agent.session_id
        agent = await self._attach()
        slot = self._check()  # Nothing is awaited from here to the prompt, so no Stop can come in between.
        content = prompt.opening(self._store.db, slot, self.turn, agent.capabilities.prompt_capabilities.image)
        if output.progressed:
            content = (content if agent.session_id != earlier else []) + prompt.after_retry(self._store.db, self.turn)
        agent.listener, self._prompted = output, agent
        reply = agent.prompt(content)
        await output.watchdog.watch(reply, lambda: output.tools.running)
        result = await agent.result(reply.result())
        output.count_tokens(result.usage)
        if result.stop_reason == "cancelled" and output.rejected:
            return  # This is how some agents end the turn when a person says no.
        if failure := failures.from_result(result):
            raise failure
        if not output.progressed:
            raise Failure(FailureKind.UNKNOWN, "The agent gave no reply.")

    async def _attach(self) -> Agent:
        slot = self._check()
        agent = self._agent = self._pool.take(slot)
        session_id = await agent.attach(slot.agent_session, self._store.config.settings.agent.start_timeout_seconds)
        if session_id != slot.agent_session and not await self._store.insist(self._remember, slot, agent):
            return await self._attach()
        return agent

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

    def _show_retry(self, tx: Tx, failure: Failure, attempt: int, wait: float) -> RowId | None:
        if turns.if_open(tx, self.turn.id) is None:
            return None
        approvals.cancel_all(tx, self._slot.id, self.turn.id)
        detail = clip(redact(str(failure)), 500)
        text = f"Retry {attempt} after a temporary failure. {detail}"
        meta = {"attempt": attempt, "retry_at": tx.now + wait, "failure": failure.kind, "detail": detail}
        if self._retry_row is None:
            return rows.add(tx, self._slot, Role.SYSTEM, text, Kind.TRANSIENT_RETRY, meta, self.turn.id, True).id
        return rows.change(tx, self._slot, self._retry_row, content=text, finished=False, **meta).id

    def _close(self, tx: Tx, outcome: Outcome) -> None:
        if self.output:
            self.output.finish(tx)
        answered = self._prompted is not None and self._prompted.answered
        progressed = self.output is not None and self.output.progressed
        close_turn(tx, self.turn.id, Outcome(outcome.ending, outcome.detail, outcome.retry_after, progressed, answered))
