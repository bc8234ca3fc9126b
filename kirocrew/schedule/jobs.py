"""A job in the store: finding it, and setting when it is next due."""

from typing import NewType

from kirocrew.callers import Caller, CallerKind
from kirocrew.chat.model import Mode
from kirocrew.errors import ApiError, Code
from kirocrew.events import Event
from kirocrew.ids import SlotId
from kirocrew.schedule.timing import Schedule
from kirocrew.store import Db, Record, Tx, columns

JobId = NewType("JobId", int)

NO_REPEAT_SECONDS = 3 * 3600
"""A clock that is set back by less than this repeats no time of day. By more, it is taken to have been wrong."""


class Job(Record, frozen=True):
    """The schema describes the fields."""

    id: JobId
    name: str
    message: str
    command: str
    cron: str | None
    every: int | None
    at: float | None
    timezone: str
    agent: str
    folder: str
    mode: Mode | None
    time_limit: int | None
    slot_id: SlotId | None
    own_slot_id: SlotId | None
    deliver_to: SlotId | None
    app: str | None
    in_manifest: bool
    proposed_in: SlotId | None
    approved: bool
    enabled: bool
    owner_paused: bool
    next_run_at: float | None
    failures: int
    retry_at: float
    last_run_at: float | None
    last_status: str | None

    @property
    def schedule(self) -> Schedule:
        return Schedule(self.cron, self.every, self.at, self.timezone)

    @property
    def caller(self) -> Caller:
        """An app's job reaches only what the app does."""
        return Caller(CallerKind.CRON, str(self.id), app=self.app)

    @property
    def url(self) -> str:
        return f"/cron/{self.id}"


class JobsChanged(Event, frozen=True):
    pass


def select(db: Db, where: str, *values: object) -> list[Job]:
    return db.all(Job, f"SELECT {columns(Job)} FROM cron_jobs WHERE {where}", *values)


def get(db: Db, job_id: int) -> Job:
    """For an id that the same transition has shown to exist."""
    return select(db, "id = ?", job_id)[0]


def listed(db: Db, caller: Caller) -> list[Job]:
    reach, values = _reach(caller)
    return select(db, f"{reach} ORDER BY id", *values)


def count(db: Db, caller: Caller) -> int:
    reach, values = _reach(caller)
    return int(db.value(f"SELECT count(*) FROM cron_jobs WHERE {reach}", *values))


def reached(db: Db, caller: Caller, job_id: int) -> Job:
    """A missing job and another's job are the same refusal."""
    reach, values = _reach(caller)
    if found := select(db, f"id = ? AND {reach}", job_id, *values):
        return found[0]
    raise ApiError(Code.CRON_NOT_FOUND)


def update(tx: Tx, job_id: JobId, /, **fields: object) -> None:
    tx.update("cron_jobs", job_id, **fields)
    tx.touch(JobsChanged())


def plan(tx: Tx, job: Job, since: float | None = None) -> None:
    """Sets the job's next due time, the first after now."""
    due = job.schedule.after(tx.now, since) if job.enabled and job.approved else None
    stale_before = None if due is None else tx.now - min(job.every or NO_REPEAT_SECONDS, NO_REPEAT_SECONDS)
    update(tx, job.id, next_run_at=due, stale_before=stale_before)


def _reach(caller: Caller) -> tuple[str, tuple[object, ...]]:
    if caller.app is None and caller.slot_id is None:
        return "1", ()
    return ("app = ?", (caller.app,)) if caller.app else ("proposed_in = ?", (caller.slot_id,))
