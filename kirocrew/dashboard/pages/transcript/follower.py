"""Turns the feed's frames about one chat into HTML for its page.

A frame says only what to look at. What is drawn is the store as it is now, so a frame heard twice does no harm.
"""

from collections.abc import Awaitable, Callable

import msgspec

from kirocrew.chat import slots
from kirocrew.chat.model import Role
from kirocrew.dashboard.feed import Frame
from kirocrew.dashboard.pages.drawing import draw
from kirocrew.dashboard.pages.transcript import entries, state
from kirocrew.dashboard.pages.transcript.growing import GrowingRow
from kirocrew.dashboard.serving.call import Call
from kirocrew.ids import RowId, SlotId

Send = Callable[[str, object], Awaitable[None]]

MAX_CHANGED_ROWS = 200  # Past this, the newest are drawn, and the page fetches the rest if it is scrolled to them.

_TEXT_FRAMES = frozenset({"chat_chunk", "chat_thought"})
_ROW_FRAMES = frozenset({"chat_message", "chat_row"})
TRANSCRIPT_FRAMES = _TEXT_FRAMES | _ROW_FRAMES | {"tool_call"}


class Follower:
    def __init__(self, call: Call, slot_id: SlotId, send: Send) -> None:
        self._gateway, self._call, self._slot_id, self._send = call.gateway, call, slot_id, send
        self._growing: GrowingRow | None = None

    async def start_over(self) -> None:
        """For a page that has missed frames."""
        self._growing = None
        await self._gateway.reading.go_through()  # Pages that fell behind together come here together.
        if await self._still_open():
            window = entries.before(self._gateway, self._slot_id)
            await self._send_rows(window.entries, previous=window.previous)
            await self._send_state()

    async def follow(self, frames: list[Frame]) -> None:
        ours = [frame for frame in frames if frame.slot_id == self._slot_id]
        if not ours or not await self._still_open():
            return
        if sum(frame.type in _ROW_FRAMES for frame in ours) > MAX_CHANGED_ROWS:
            await self.start_over()
            return
        changed = sorted(self._take_in(ours))
        while changed and (found := entries.by_id(self._gateway, self._slot_id, changed)):
            await self._send_rows(found)
            changed = [row_id for row_id in changed if row_id > found[-1].id]
        if self._growing and (news := await self._growing.news(self._call)):
            await self._send("stream", news)
        if any(frame.type not in TRANSCRIPT_FRAMES for frame in ours):
            await self._send_state()

    def _take_in(self, frames: list[Frame]) -> set[int]:
        """Keeps the streamed text, and returns the ids of the rows that changed otherwise."""
        changed: set[int] = set()
        for frame in frames:
            data = msgspec.json.decode(frame.json)["data"]
            if frame.type in _TEXT_FRAMES:
                self._grow(RowId(int(data["mid"])), data["content"], data["offset"])
            elif frame.type in _ROW_FRAMES:
                changed.add(row_id := int(data["meta"]["mid"]))
                if data["role"] in (Role.TOOL, Role.PERMISSION):
                    changed |= entries.with_partner(self._gateway.db, self._slot_id, row_id)
                if self._growing and self._growing.row_id == row_id:
                    self._growing = None
            elif frame.type == "chat_done":  # The turn's last row now shows its usage.
                last = "SELECT id FROM transcript WHERE slot_id = ? AND turn_id = ? ORDER BY id DESC LIMIT 1"
                changed.update(self._gateway.db.column(last, self._slot_id, data["turn"]))
        return changed

    def _grow(self, row_id: RowId, text: str, offset: int) -> None:
        if self._growing and self._growing.row_id == row_id:
            self._growing.add(text, offset)
        elif so_far := self._gateway.runner.streaming(self._slot_id).get(row_id):
            self._growing = GrowingRow(row_id, so_far)

    async def _still_open(self) -> bool:
        slot = slots.find(self._gateway.db, self._slot_id)
        if slot and slot.closed_at is None:
            return True
        await self._send("chat_gone", {"url": f"/closed/{slot.id}" if slot else "/"})
        return False

    async def _send_rows(self, found: list[entries.Entry], **more: int) -> None:
        if slot := slots.find(self._gateway.db, self._slot_id):
            html = await draw(self._call, "chat/rows.html", entries=found, chat_id=slot.id, key=slot.name)
            await self._send("rows", {"html": html, **more})

    async def _send_state(self) -> None:
        if await self._still_open():
            shown = state.read(self._gateway, self._slot_id)
            html = await draw(self._call, "chat/state.html", **shown)
            await self._send("chat_state", {"html": html, "unread": shown["chat"].unread})
