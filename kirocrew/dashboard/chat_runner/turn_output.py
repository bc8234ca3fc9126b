"""What the agent sends during a turn, made into rows, approvals and spend."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable

import msgspec

from kirocrew.agents import acp, catalog
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.agents.known import Known
from kirocrew.agents.speech import Edit, Restarts, Say, Speech
from kirocrew.chat import approvals, slots, spend
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import ApprovalResolved
from kirocrew.chat.model import Slot, Turn
from kirocrew.dashboard.chat_runner import tool_calls
from kirocrew.dashboard.chat_runner.compression import Summary
from kirocrew.dashboard.chat_runner.read_only import only_reads
from kirocrew.dashboard.chat_runner.reply import Reply
from kirocrew.dashboard.chat_runner.retry_row import RetryRow
from kirocrew.dashboard.chat_runner.seats import Seats
from kirocrew.dashboard.chat_runner.watchdog import Watchdog
from kirocrew.store import Store, Tx

MAX_CHARACTERS = 2_000_000
MAX_TOOL_CALLS = 10_000
MAX_OPEN_TOOL_CALLS = 1000
_MAX_REPORTED = 10**12  # Past this, a count of tokens or dollars is the agent's mistake.


class TurnOutput:
    def __init__(
        self, store: Store, seats: Seats, slot: Slot, turn: Turn, interrupt: Callable[[Outcome], None]
    ) -> None:
        settings = store.config.settings.agent
        self.watchdog = Watchdog(
            store.clock, settings.stall_seconds, turn.time_limit or settings.turn_timeout_minutes * 60
        )
        self.keys = catalog.configured_keys(store.config.settings, store.home)
        self.reply = Reply(store, slot, turn.id, self.keys)
        self.tools = tool_calls.ToolCalls(store, slot, turn.id, self.keys)
        self.retries = RetryRow(store, slot, turn.id, self.keys)
        self.speech = Speech(Restarts.ANNOUNCED)
        self._words: Reply | Summary = self.reply
        self._characters = 0
        self.rejected = False
        self._store, self._seats, self._slot, self._turn, self._interrupt = store, seats, slot, turn, interrupt
        self._tokens = 0, 0
        self._asking: set[asyncio.Future[bool | None]] = set()

    @property
    def progressed(self) -> bool:
        return self.reply.said_something or self.tools.count > 0 or self.rejected

    def begin_prompt(self, known: Known | None, summary: Summary | None) -> None:
        """With a summary, the agent's words go there, and it may use no tool."""
        self.speech = Speech(known.restarts if known else Restarts.ANNOUNCED)
        self._words = summary or self.reply

    async def end_prompt(self, failure: Failure | None) -> None:
        await self._edit(self.speech.finish(failure))

    async def update(self, update: acp.Update | None) -> None:
        if update is None:
            self.watchdog.heard()
            return
        self._characters += len(update.content.text or "") if isinstance(update, acp.TextChunk) else 0
        too_many_calls = self.tools.count > MAX_TOOL_CALLS or self.tools.running > MAX_OPEN_TOOL_CALLS
        if self._characters > MAX_CHARACTERS or too_many_calls:
            limit = f"{MAX_CHARACTERS:,} characters, {MAX_TOOL_CALLS:,} tool calls or {MAX_OPEN_TOOL_CALLS:,} at once"
            self._interrupt(Outcome(Ending.TURN_FAILED, f"The agent sent more than {limit}."))
            return
        retrying = self.speech.retrying
        await self._edit(self.speech.hear(update, self._store.clock.monotonic()))
        if self.speech.loops:
            self.watchdog.trip(Failure(FailureKind.SERVER, "The model's reply kept breaking off before its end."))
        elif self.speech.retrying is None:  # An agent that only retries is as good as silent.
            self.watchdog.heard()
        elif self.speech.retrying is not retrying:
            await self.retries.show(self.speech.retrying, 0)
        match update:
            case acp.ToolCall():
                await self._worked()
                if not isinstance(update, acp.ToolCallUpdate):
                    await self.reply.end_row()
                await self.tools.record(update)
            case acp.UsageUpdate(cost=acp.Cost(amount, "USD")) if 0 < amount < _MAX_REPORTED:
                if cap := await self._store.insist(spend.add_cost, self._turn, amount):
                    self._interrupt(Outcome(Ending.SPEND_LIMIT, cap))
            case acp.TextChunk(meta={"usage": usage}):  # Qwen's, after each request.
                with contextlib.suppress(msgspec.ValidationError):
                    self.count_tokens(msgspec.convert(usage, acp.TokenUsage))

    async def _edit(self, edits: Iterable[Edit]) -> None:
        for edit in list(edits):
            if isinstance(edit, Say):
                await self._worked()
                await self._words.add(edit.text, edit.thought)
            else:
                await self._words.retract(edit.count)

    async def _worked(self) -> None:
        self.watchdog.worked()
        await self.retries.recovered()

    async def permit(self, call: acp.ToolFields) -> bool | None:
        if self._words is not self.reply:
            return False
        call = self.tools.merged(call)
        store, approval_id = self._store, approvals.new_id()
        answer: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()

        def resolved(event: ApprovalResolved) -> None:
            if event.approval_id == approval_id and not answer.done():
                answer.set_result(None if event.row.meta["status"] == "cancelled" else event.approved)

        self._asking.add(answer)
        answer.add_done_callback(self._asking.discard)
        with store.events.subscribed(resolved, ApprovalResolved), self.watchdog.paused():
            await self.reply.end_row()
            title, details = await self.tools.describe(call)
            folder = slots.working_folder(self._slot, store.home, store.config.settings)
            reads = await asyncio.to_thread(only_reads, call, folder, store.home)

            def ask(tx: Tx) -> bool:
                withdrawn = answer.done()
                return not withdrawn and approvals.ask(tx, self._turn.id, approval_id, title, details, reads)

            if await store.insist(ask) and not answer.done():
                answer.cancel()
                return True
            with self._seats.lent(self._turn.id):
                permitted = await answer
        self.rejected |= permitted is False
        return permitted

    def withdraw_approvals(self) -> None:
        """ACP wants every open permission request answered when its prompt is cancelled."""
        for answer in list(self._asking):
            if not answer.done():
                answer.set_result(None)

    def count_tokens(self, usage: acp.TokenUsage | None) -> None:
        if usage:
            read, written = usage.input_tokens or 0, usage.output_tokens or 0
            cached = (usage.cached_read_tokens or 0) + (usage.cached_write_tokens or 0)
            if read + cached + written <= usage.total_tokens:  # Some count cached tokens as input, and some apart.
                read += cached
            used = [min(max(count, 0), _MAX_REPORTED) for count in (read, written)]
            self._tokens = self._tokens[0] + used[0], self._tokens[1] + used[1]

    def finish(self, tx: Tx) -> None:
        """Part of the transition that closes the turn."""
        self.reply.finish(tx)
        spend.add_tokens(tx, self._turn, *self._tokens)
