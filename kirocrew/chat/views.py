"""A chat as clients see it: summaries, rows, and what waits."""

import enum
from typing import Any

from msgspec import Struct

from kirocrew.chat import context, queue
from kirocrew.chat.endings import CHOSEN, Ending
from kirocrew.chat.model import Kind, MemoryMode, Mode, Role, Row
from kirocrew.clock import iso
from kirocrew.ids import SlotId
from kirocrew.store import Db
from kirocrew.text import clip

WAITING_PREVIEW = 2000


class State(enum.StrEnum):
    IDLE = "idle"
    WAITING = "waiting"
    WORKING = "working"
    NEEDS_APPROVAL = "needs_approval"
    STOPPING = "stopping"
    STOPPED = "stopped"
    RESUMING = "resuming"
    PAUSED = "paused"
    FAILED = "failed"


class Summary(Struct, gc=False):
    """A chat in a list. `resume_at` is in epoch seconds; `linked` names the thread or job that it routes to."""

    id: str
    key: str
    title: str
    agent: str
    messages: int
    running: bool
    queue_depth: int
    pending_approval: bool
    interrupted: bool
    created: str
    last_ts: str
    last_message: str
    pinned: bool
    memory_mode: MemoryMode
    app: str | None
    state: State
    ending: Ending | None
    resume_at: float | None
    resume_attempt: int | None
    unread: bool
    mode: Mode
    linked: str | None


class RowView(Struct):
    """One transcript entry. `meta.mid` is its id, and `meta.unfinished` marks one that will still change."""

    role: str
    content: str
    cls: str
    ts: str
    meta: dict[str, Any]


class Queued(Struct):
    id: str
    content: str


class WaitingNote(Struct):
    """A held note, or a context entry that the agent is still to get."""

    id: str
    source: str
    content: str
    visible: str
    context: str
    ts: str
    expires_at: float | None


_SUMMARIES = """
WITH RECURSIVE asking (id) AS (
    SELECT slot_id FROM approvals UNION SELECT parent_id FROM slots JOIN asking USING (id) WHERE parent_id IS NOT NULL
)
SELECT s.id, name, title, agent, row_count, (SELECT count(*) FROM queue WHERE slot_id = s.id), s.id IN asking,
    created_at, active_at, last_message, pinned, memory_mode, app, last_row > read_row, s.mode, session, stopped,
    paused, t.id IS NOT NULL AND t.ending IS NULL, t.ending, waiting, stopping, due_at, attempt,
    s.id IN (SELECT parent_id FROM slots WHERE parent_id IS NOT NULL AND closed_at IS NULL)
FROM slots s LEFT JOIN turns t ON t.id = last_turn LEFT JOIN armed_resumes a ON a.slot_id = s.id
WHERE """

LISTED = "closed_at IS NULL AND parent_id IS NULL"
CLOSED = "closed_at IS NOT NULL AND parent_id IS NULL AND NOT erased"


def summaries(db: Db, default_agent: str, where: str, *values: object) -> list[Summary]:
    found = []
    for (
        slot_id, name, title, agent, count, depth, asking, created_at, active_at, last_message, pinned, memory_mode,
        app, unread, mode, session, stopped, paused, running, ending, waiting, stopping, due_at, attempt,
        delegating,
    ) in db.run(_SUMMARIES + where, *values):  # fmt: skip
        interrupted = ending is not None and ending != "completed"
        if running and stopping:
            state = State.STOPPING
        elif asking:
            state = State.NEEDS_APPROVAL
        elif running:
            state = State.WAITING if waiting else State.WORKING
        elif due_at is not None:
            state = State.RESUMING
        elif stopped or ending in CHOSEN:
            state = State.STOPPED
        elif interrupted:
            state = State.PAUSED if paused else State.FAILED
        else:
            state = State.WORKING if delegating else State.IDLE
        summary = Summary(
            str(slot_id), name, title, agent or default_agent, count, bool(running), depth, bool(asking), interrupted,
            iso(created_at), iso(active_at), last_message, bool(pinned), memory_mode, app, state, ending, due_at,
            attempt, bool(unread), mode, session,
        )  # fmt: skip
        found.append(summary)
    return found


def summary(db: Db, default_agent: str, slot_id: SlotId) -> Summary:
    return summaries(db, default_agent, "s.id = ?", slot_id)[0]


def row(row: Row) -> RowView:
    meta = {**row.meta, "mid": str(row.id)}
    if row.kind:
        meta["kind"] = row.kind
    if row.unfinished:
        meta["unfinished"] = True
    note = row.role == Role.INJECT and row.kind == Kind.NOTE
    return RowView(row.role, row.content, "reconcile-note" if note else "", iso(row.at), meta)


def queued(db: Db, slot_id: SlotId) -> list[Queued]:
    return [Queued(str(item_id), message.content) for item_id, message in queue.waiting(db, slot_id).items()]


def waiting_notes(db: Db, slot_id: SlotId) -> list[WaitingNote]:
    return [
        WaitingNote(
            str(n.id), n.source, clip(n.content, WAITING_PREVIEW), n.visible, n.context, iso(n.at), n.expires_at
        )
        for n in context.waiting(db, slot_id)
    ]
