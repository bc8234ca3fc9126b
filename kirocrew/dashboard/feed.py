"""Numbered frames for WebSocket clients. A snapshot and the frames after its number equal a new snapshot.

Every frame sets something to a value, so one that a snapshot already shows does no harm.
"""

import asyncio
import secrets
from collections import deque

import msgspec
from msgspec import Struct

from kirocrew.agents import catalog
from kirocrew.callers import Caller
from kirocrew.chat import events, notifications, slots, views
from kirocrew.chat.model import Role, Row, Slot
from kirocrew.ids import SlotId
from kirocrew.store import Store, to_json

MAX_FRAMES = 4096
MAX_BYTES = 6_000_000
MAX_UNREAD_CHANGES = 600  # Reading more would hold the event loop, so clients take a new snapshot.

Change = events.SlotChanged | events.WaitingChanged


class Frame(Struct, frozen=True, gc=False):
    """Those who reach `slot_id` may hear it. With none, the owner and `app` may."""

    n: int
    type: str
    slot_id: SlotId | None
    app: str | None
    json: bytes


class Feed:
    """Keeps the latest frames. A client is only a place in them, so a slow one costs no memory."""

    def __init__(self, store: Store) -> None:
        # Each process starts far from every other, so a number from before a restart finds nothing.
        self._n = secrets.randbits(51)
        self._store = store
        self._frames: deque[Frame] = deque()
        self._bytes = 0
        self._seen_n = self._n
        """The last number that was given out, so no client is further."""
        self._unseen_bytes = 0
        self._changes: dict[Change, None] = {}
        self._seen_open: set[SlotId] = set()
        self._news = asyncio.Event()
        subscribe = store.events.subscribe
        subscribe(events.SlotChanged, self._changed)
        subscribe(events.WaitingChanged, self._changed)
        subscribe(events.RowAdded, self._row_added)
        subscribe(events.RowChanged, self._row_changed)
        subscribe(events.TextStreamed, self._text)
        subscribe(events.TurnEnded, self._turn_ended)
        subscribe(
            events.SlotTitled, lambda e: self.add("slot_title", {"key": e.slot.name, "title": e.title}, e.slot.id)
        )
        subscribe(events.SlotClosed, self._closed)
        subscribe(events.ApprovalResolved, self._approval_resolved)
        subscribe(notifications.Notified, lambda event: self.add("notification", event.notification, app=event.app))
        subscribe(notifications.NotificationsRead, self._notifications_read)

    @property
    def n(self) -> int:
        """The newest frame's number."""
        self._read_changes()
        self._seen_n, self._unseen_bytes = self._n, 0
        return self._n

    def add(self, kind: str, data: object, slot_id: SlotId | None = None, app: str | None = None) -> None:
        if self._n - self._seen_n > MAX_FRAMES or self._unseen_bytes > MAX_BYTES:
            self._leave_gap()  # Every client has fallen behind already, so nothing need be encoded.
            return
        self._n += 1
        frame = Frame(self._n, kind, slot_id, app, encode(kind, data, self._n))
        self._frames.append(frame)
        self._unseen_bytes += len(frame.json)
        self._bytes += len(frame.json)
        while len(self._frames) > MAX_FRAMES or (self._bytes > MAX_BYTES and len(self._frames) > 1):
            self._bytes -= len(self._frames.popleft().json)
        self._news.set()

    def forget_app(self, name: str) -> None:
        """So that the next app of that name cannot catch up on what the last one heard."""
        self._frames = deque(msgspec.structs.replace(f, app=None) if f.app == name else f for f in self._frames)

    def has(self, n: int) -> bool:
        """Whether every frame after that number is still here."""
        return 0 <= self.n - n <= len(self._frames)

    async def after(self, n: int, caller: Caller) -> tuple[int, list[Frame] | None]:
        """Waits for frames after `n`. Returns the new number and the caller's share, or None if it fell behind."""
        while self.n == n:
            self._news.clear()
            await self._news.wait()
        if not self.has(n):
            return self.n, None
        frames = [frame for frame, _ in zip(reversed(self._frames), range(self.n - n), strict=False)][::-1]
        if caller.is_person:
            return self.n, frames
        # By the slots as they are now: an app hears nothing more of one that has been linked since.
        found = (slots.find(self._store.db, slot_id) for slot_id in {frame.slot_id for frame in frames} if slot_id)
        reached = {slot.id for slot in found if slot and caller.reaches(slot.id, slot.app, slot.session)}
        return self.n, [f for f in frames if f.slot_id in reached or (f.app is not None and f.app == caller.app)]

    def _leave_gap(self) -> None:
        """Every client takes a new snapshot."""
        self._n, self._frames, self._bytes = self._n + 1, deque(), 0
        self._news.set()

    def _changed(self, change: Change) -> None:
        """What changed is read from the store only when somebody looks, and then once, however often it changed."""
        if len(self._changes) <= MAX_UNREAD_CHANGES:
            self._changes[change] = None
        self._news.set()

    def _read_changes(self) -> None:
        if not self._changes:
            return
        changes, self._changes = self._changes, {}
        if len(changes) > MAX_UNREAD_CHANGES:
            self._leave_gap()
            return
        ids = to_json([change.slot_id for change in changes if isinstance(change, events.SlotChanged)])
        where = f"s.id IN (SELECT value FROM json_each(?)) AND {views.LISTED}"
        for summary in views.summaries(self._store.db, catalog.default(self._store.config.settings), where, ids):
            self.add("slot", summary, SlotId(int(summary.id)))
        for change in changes:
            if isinstance(change, events.WaitingChanged):
                self._waiting_changed(change)

    def _waiting_changed(self, event: events.WaitingChanged) -> None:
        db = self._store.db
        if (slot := slots.find(db, event.slot_id)) and slot.closed_at is None:
            waiting = {"queue": views.queued(db, slot.id), "notes": views.waiting_notes(db, slot.id)}
            self.add("chat_waiting", {"slot": slot.name, **waiting}, slot.id)

    def _row_added(self, event: events.RowAdded) -> None:
        slot, row = event.slot, event.row
        self._row(slot, row, not row.unfinished)
        if row.role == Role.TOOL:
            call = {"slot": slot.name, "tool": row.content, "tool_call_id": row.meta.get("tool_call_id")}
            self.add("tool_call", call, slot.id)

    def _row_changed(self, event: events.RowChanged) -> None:
        if event.just_finished or self._is_open(event.slot.id):  # A close finishes its rows before it is announced.
            self._row(event.slot, event.row, event.just_finished)

    def _is_open(self, slot_id: SlotId) -> bool:
        """A closed chat's agent may have last words, and by then its name may be another chat's."""
        sql = "SELECT closed_at IS NULL FROM slots WHERE id = ?"
        if slot_id not in self._seen_open and self._store.db.value(sql, slot_id):
            self._seen_open.add(slot_id)
        return slot_id in self._seen_open

    def _closed(self, event: events.SlotClosed) -> None:
        self._seen_open.discard(event.slot.id)
        self.add("slot_closed", {"id": str(event.slot.id), "key": event.slot.name}, event.slot.id)

    def _row(self, slot: Slot, row: Row, just_finished: bool) -> None:
        """`chat_message` comes once for each row, when it is whole. Its other states come as `chat_row`."""
        data = {"slot": slot.name, **msgspec.structs.asdict(views.row(row))}
        self.add("chat_message" if just_finished else "chat_row", data, slot.id)

    def _text(self, event: events.TextStreamed) -> None:
        if not self._is_open(event.slot.id):
            return
        chunk = {
            "slot": event.slot.name,
            "content": event.content,
            "seq": event.seq,
            "mid": str(event.row_id),
            "offset": event.offset,
        }
        self.add("chat_thought" if event.thought else "chat_chunk", chunk, event.slot.id)

    def _turn_ended(self, event: events.TurnEnded) -> None:
        done = {"slot": event.slot.name, "turn": event.turn.id, "ending": event.outcome.ending}
        self.add("chat_done", done, event.slot.id)

    def _approval_resolved(self, event: events.ApprovalResolved) -> None:
        answer = {"id": event.approval_id, "approved": event.approved, "slot": event.slot.name}
        self.add("approval_resolved", answer, event.slot.id)

    def _notifications_read(self, _: notifications.NotificationsRead) -> None:
        self.add("notifications_read", {"unread": notifications.unread(self._store.db, None)})


def encode(kind: str, data: object, n: int) -> bytes:
    return msgspec.json.encode({"type": kind, "data": data, "n": n})
