"""What the agent sends during a turn, made into rows, approvals and spend."""

import asyncio
from collections.abc import Callable
from typing import assert_never

from kirocrew.agents import acp
from kirocrew.chat import approvals, slots, spend
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import ApprovalResolved
from kirocrew.chat.model import Slot, Turn
from kirocrew.dashboard.chat_runner import tool_calls
from kirocrew.dashboard.chat_runner.reply import Reply
from kirocrew.dashboard.chat_runner.seats import Seats
from kirocrew.dashboard.chat_runner.watchdog import Watchdog
from kirocrew.store import Store, Tx

MAX_CHARACTERS = 2_000_000
MAX_TOOL_CALLS = 10_000
_MAX_REPORTED = 10**12  # Past this, a count of tokens or dollars is the agent's mistake.


class TurnOutput:
    def __init__(
        self, store: Store, seats: Seats, slot: Slot, turn: Turn, interrupt: Callable[[Outcome], None]
    ) -> None:
        settings = store.config.settings.agent
        self.watchdog = Watchdog(
            store.clock, settings.stall_seconds, turn.time_limit or settings.turn_timeout_minutes * 60
        )
        self.reply = Reply(store, slot, turn.id)
        self.tools = tool_calls.ToolCalls(store, slot, turn.id)
        self.rejected = False
        self._store, self._seats, self._slot, self._turn, self._interrupt = store, seats, slot, turn, interrupt
        self._tokens = 0, 0
        self._asking: set[asyncio.Future[bool | None]] = set()

    @property
    def progressed(self) -> bool:
        return self.reply.said_something or self.tools.count > 0 or self.rejected

    async def update(self, update: acp.Update | None) -> None:
        self.watchdog.heard()
        if self.reply.characters > MAX_CHARACTERS or self.tools.count > MAX_TOOL_CALLS:
            limit = f"{MAX_CHARACTERS:,} characters or {MAX_TOOL_CALLS:,} tool calls"
            self._interrupt(Outcome(Ending.TURN_FAILED, f"The agent sent more than {limit}."))
            return
        match update:
            case acp.TextChunk():
                await self.reply.add(update.content.text or "", isinstance(update, acp.ThoughtChunk))
            case acp.ToolCall():
                if not isinstance(update, acp.ToolCallUpdate):
                    await self.reply.end_row()
                await self.tools.record(update)
            case acp.UsageUpdate(cost=acp.Cost(amount, "USD")) if 0 < amount < _MAX_REPORTED:
                if cap := await self._store.insist(spend.add_cost, self._turn, amount):
                    self._interrupt(Outcome(Ending.SPEND_LIMIT, cap))
            case acp.UsageUpdate() | acp.SessionInfo() | None:
                pass
            case _:
                assert_never(update)

    async def permit(self, call: acp.ToolFields) -> bool | None:
        call = self.tools.merged(call)
        store, approval_id = self._store, approvals.new_id()
        answer: asyncio.Future[bool | None] = asyncio.get_running_loop().create_future()

        def resolved(event: ApprovalResolved) -> None:
            if event.approval_id == approval_id and not answer.done():
                answer.set_result(None if event.row.meta["status"] == "cancelled" else event.approved)

        reads = tool_calls.only_reads(
            call, slots.working_folder(self._slot, store.home, store.config.settings), store.home
        )
        self._asking.add(answer)
        answer.add_done_callback(self._asking.discard)
        with store.events.subscribed(resolved, ApprovalResolved), self.watchdog.paused():
            await self.reply.end_row()
            details = tool_calls.details(call)
            if await store.insist(approvals.ask, self._turn.id, approval_id, tool_calls.title(call), details, reads):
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
            used = [min(max(count or 0, 0), _MAX_REPORTED) for count in (usage.input_tokens, usage.output_tokens)]
            self._tokens = self._tokens[0] + used[0], self._tokens[1] + used[1]

    def finish(self, tx: Tx) -> None:
        """Part of the transition that closes the turn."""
        self.reply.finish(tx)
        spend.add_tokens(tx, self._turn, *self._tokens)
