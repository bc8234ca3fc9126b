"""A chat's plan: its record, its states and its stages' turns. Notes are held exactly while it is `running`."""

import enum

import msgspec
from msgspec import Struct

from kirocrew.callers import GATEWAY
from kirocrew.chat import notes, slots
from kirocrew.chat.model import Terms
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_runner.frames import defuse, quoted
from kirocrew.events import Event
from kirocrew.ids import RowId, SlotId
from kirocrew.store import Db, Record, Tx, columns

JOB = "plan:"
ASKED = "asked"
"""The reason of a plan that somebody paused or cancelled. Any other reason is a turn's ending."""

_ONLY_THIS = "Do this stage only, and end your turn when it is done. Nobody may be there to answer a question."
_BEGUN_BEFORE = "This stage was begun before and did not finish. Check what is done before you repeat any of it."


class State(enum.StrEnum):
    PROPOSED = "proposed"
    RUNNING = "running"
    PAUSED = "paused"
    TIMED_OUT = "timed_out"
    COMPLETED = "completed"
    CANCELLED = "cancelled"


HALTED = frozenset({State.PAUSED, State.TIMED_OUT})
UNDER_WAY = HALTED | {State.RUNNING}


class Plan(Record, frozen=True):
    """The schema describes the fields."""

    id: int
    slot_id: SlotId
    title: str
    state: State
    reason: str
    cut_request: RowId | None
    total: int
    begun: int
    finished: int
    stage_minutes: float | None

    @property
    def job(self) -> str:
        return f"{JOB}{self.id}"


class PlanView(Struct):
    """The first `finished` stages are done. `reason` is `asked`, or the ending of the turn that halted the plan."""

    id: str
    title: str
    state: State
    reason: str
    stages: list[str]
    finished: int
    stage_minutes: float | None


class PlanChanged(Event, frozen=True):
    slot_id: SlotId


def find(db: Db, slot_id: SlotId) -> Plan | None:
    return db.one(Plan, f"SELECT {columns(Plan)} FROM plans WHERE slot_id = ?", slot_id)


def running(db: Db, slot_id: SlotId) -> Plan | None:
    plan = find(db, slot_id)
    return plan if plan and plan.state is State.RUNNING else None


def view(db: Db, slot_id: SlotId) -> PlanView | None:
    plan = find(db, slot_id)
    if plan is None:
        return None
    return PlanView(
        str(plan.id), plan.title, plan.state, plan.reason, _stages(db, plan), plan.finished, plan.stage_minutes
    )


def move(tx: Tx, plan: Plan, state: State, reason: str = "", cut_request: RowId | None = None) -> None:
    _update(tx, plan, "state = ?, reason = ?, cut_request = ?", state, reason, cut_request)
    if state is State.RUNNING:
        notes.hold(tx, plan.slot_id, "plan")
    else:
        notes.release(tx, slots.get(tx, plan.slot_id), "plan")


def open_next_stage(tx: Tx, plan: Plan) -> None:
    number, text = plan.finished + 1, _stages(tx, plan)[plan.finished]
    heading = f"[Plan — stage {number} of {plan.total} of {quoted(plan.title)}]"
    advice = f"{_BEGUN_BEFORE} {_ONLY_THIS}" if plan.begun == number else _ONLY_THIS
    terms = Terms(plan.job, time_limit=plan.stage_minutes and plan.stage_minutes * 60)
    _update(tx, plan, "begun = ?", number)
    content = f"{heading}\n{defuse(text)}\n\n{advice}"
    chats.open_stage(tx, GATEWAY, plan.slot_id, content, "stage", terms, stage=number, stages=plan.total, text=text)


def finish_stage(tx: Tx, plan: Plan) -> None:
    _update(tx, plan, "finished = begun")


def _stages(db: Db, plan: Plan) -> list[str]:
    return msgspec.json.decode(db.value("SELECT stages FROM plans WHERE id = ?", plan.id), type=list[str])


def _update(tx: Tx, plan: Plan, change: str, *values: object) -> None:
    tx.run(f"UPDATE plans SET {change} WHERE id = ?", *values, plan.id)
    tx.touch(PlanChanged(plan.slot_id))
