"""A turn's tool calls, each as one row that follows the agent's reports."""

import asyncio
from typing import Any

import msgspec

from kirocrew.agents import acp
from kirocrew.chat import rows, turns
from kirocrew.chat.model import Role, Slot
from kirocrew.dashboard.chat_runner import call_text
from kirocrew.ids import RowId, TurnId
from kirocrew.store import Store, Tx

_DONE = ("completed", "failed")


class ToolCalls:
    def __init__(self, store: Store, slot: Slot, turn_id: TurnId, keys: list[str]) -> None:
        self.finished = 0
        self._store, self._slot, self._turn_id, self._keys = store, slot, turn_id, keys
        self._rows: dict[str, RowId | None] = {}
        self._open: dict[str, acp.ToolFields] = {}
        self._in_order = asyncio.Lock()

    @property
    def count(self) -> int:
        return len(self._rows)

    @property
    def running(self) -> int:
        return len(self._open)

    def merged(self, news: acp.ToolFields) -> acp.ToolFields:
        """All that is known of the call: agents leave out what they have said before."""
        known = self._open.get(news.tool_call_id, acp.ToolFields(news.tool_call_id))
        changed = {name: value for name, value in msgspec.structs.asdict(news).items() if value is not None}
        return msgspec.structs.replace(known, **changed)

    async def describe(self, call: acp.ToolFields) -> tuple[str, dict[str, Any]]:
        """A row's text and meta. In a thread, since an edit may hold a whole file twice."""
        async with self._in_order:
            return await asyncio.to_thread(
                lambda: (call_text.title(call, self._keys), call_text.details(call, self._keys))
            )

    async def record(self, news: acp.ToolFields) -> None:
        call_id = news.tool_call_id
        if isinstance(news, acp.ToolCall) and not isinstance(news, acp.ToolCallUpdate) and call_id not in self._open:
            self._rows[call_id] = None  # Some agents use an id again for a new call.
        call = self.merged(news)
        over = call.status in _DONE or (self._rows.get(call_id) is not None and call_id not in self._open)
        if over:
            self.finished += self._open.pop(call_id, None) is not None or self._rows.get(call_id) is None
        else:
            self._open[call_id] = call
        title, details = await self.describe(news)

        def write(tx: Tx, row_id: RowId | None) -> RowId | None:
            turn = turns.if_open(tx, self._turn_id)
            if turn is None or turn.stopping:  # Some agents report a command that the Stop killed as completed.
                return row_id
            if row_id is None:
                meta = {"status": "pending"} | details
                return rows.add(tx, self._slot, Role.TOOL, title, "", meta, self._turn_id, not over).id
            return rows.change(
                tx, self._slot, row_id, content=title if news.title else None, finished=over, **details
            ).id

        self._rows[call_id] = await self._store.insist(write, self._rows.get(call_id))

    async def abandon(self) -> None:
        """The prompt that they belonged to is over."""
        self._open.clear()
        await self._store.insist(rows.finish_tool_calls, self._slot, self._turn_id)
