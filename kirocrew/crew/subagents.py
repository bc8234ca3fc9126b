"""Sub-agents' records: what each was asked, how it ended, and which slot is still to get its result."""

import enum

from msgspec import Struct

from kirocrew.chat import approvals, rows, slots, views
from kirocrew.chat.events import SlotChanged
from kirocrew.chat.model import Mode, Terms, Turn
from kirocrew.clock import iso
from kirocrew.events import Event
from kirocrew.ids import SlotId
from kirocrew.store import Db, Record, Tx, columns

MAX_RESULT = 100_000

RUN = "cron:"
"""Begins the tag of a cron run, which lasts until its sub-agents' synthesis. That turn's `job` lists all such tags."""


class State(enum.StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"


class Subagent(Record, frozen=True):
    """The schema describes the fields."""

    id: int
    slot_id: SlotId
    chat_id: SlotId
    parent: int | None
    depth: int
    owed_to: SlotId | None
    runs: str
    mode: Mode | None
    time_limit: float | None
    state: State
    started_at: float
    ended_at: float | None
    error: str
    task: str
    result: str

    @property
    def terms(self) -> Terms:
        return Terms(f"subagent:{self.id}", self.mode, self.time_limit)


class SubagentView(Struct):
    """`slot` is the chat that it works for, where its `approvals` are answered. `parent` is the sub-agent above it."""

    id: str
    task: str
    done: bool
    result: str
    error: str
    state: State
    slot: str
    parent: str | None
    started: str
    ended: str | None
    approvals: list[views.RowView]


class SubagentChanged(Event, frozen=True):
    id: int


class SubagentEnded(Event, frozen=True):
    id: int


def select(db: Db, where: str, *values: object) -> list[Subagent]:
    return db.all(Subagent, f"SELECT {columns(Subagent)} FROM subagents WHERE {where}", *values)


def find(db: Db, subagent_id: int) -> Subagent | None:
    return next(iter(select(db, "id = ?", subagent_id)), None)


def working_in(db: Db, slot_id: SlotId) -> Subagent | None:
    return next(iter(select(db, "slot_id = ? AND state = 'running'", slot_id)), None)


def owed(db: Db, slot_id: SlotId) -> list[Subagent]:
    """The results that the slot is still to get. They come together, so there are none until the last has ended."""
    if db.value("SELECT 1 FROM subagents WHERE owed_to = ? AND state = 'running'", slot_id):
        return []
    return select(db, "owed_to = ? ORDER BY id", slot_id)


def awaited(db: Db, slot_id: SlotId) -> int:
    """How many results the slot is still to get, ready or not."""
    return int(db.value("SELECT count(*) FROM subagents WHERE owed_to = ?", slot_id))


def runs_in(job: str) -> list[str]:
    return [tag for tag in job.split() if tag.startswith(RUN)]


def runs_waiting_after(db: Db, turn: Turn) -> set[str]:
    """The runs whose results are still to come once this turn has completed."""
    sql = "SELECT runs FROM subagents WHERE owed_to = ? AND synthesis IS NOT ?"
    return {tag for runs in db.column(sql, turn.slot_id, turn.request_row) for tag in runs.split()}


def stop_waiting(tx: Tx, slot_id: SlotId, tag: str) -> None:
    """The results still go to the chat, but no longer as that run's."""
    sql = "UPDATE subagents SET runs = trim(replace(' ' || runs || ' ', ?, ' ')) WHERE owed_to = ? AND runs != ''"
    tx.run(sql, f" {tag} ", slot_id)


def touch(tx: Tx, subagent_id: int, chat_id: SlotId) -> None:
    tx.touch(SubagentChanged(subagent_id))
    tx.touch(SlotChanged(chat_id))


def view(db: Db, agent: Subagent) -> SubagentView:
    asked = [each for each in approvals.pending(db, agent.slot_id) if each.slot_id == agent.slot_id]
    return SubagentView(
        id=str(agent.id),
        task=agent.task,
        done=agent.state is not State.RUNNING,
        result=agent.result,
        error=agent.error,
        state=agent.state,
        slot=slots.get(db, agent.chat_id).name,
        parent=str(agent.parent) if agent.parent else None,
        started=iso(agent.started_at),
        ended=iso(agent.ended_at) if agent.ended_at else None,
        approvals=[views.row(rows.get(db, each.row_id)) for each in asked],
    )
