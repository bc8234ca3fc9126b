"""A job's history: every run and every skip, with its reason."""

import enum
from typing import NewType

from kirocrew.chat.endings import WORDS, Ending
from kirocrew.crew import subagents
from kirocrew.errors import N_
from kirocrew.ids import SlotId
from kirocrew.schedule.jobs import Job, JobId, JobsChanged
from kirocrew.store import Db, Record, Tx, columns

RunId = NewType("RunId", int)

KEPT_PER_JOB = 100
MAX_OUTPUT = 100_000


class Cause(enum.StrEnum):
    SCHEDULE = "schedule"
    CATCH_UP = "catch_up"
    MANUAL = "manual"


class Status(enum.StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    OK = "ok"
    ERROR = "error"
    STOPPED = "stopped"
    SKIPPED = "skipped"


class Delivery(enum.StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    UNDELIVERED = "undelivered"


class Reason(enum.StrEnum):
    """Why a run was skipped or did not succeed, where no turn's ending says so."""

    OVERLAP = "overlap"
    MISSED = "missed"
    BACKOFF = "backoff"
    CHAT_STOPPED = "chat_stopped"
    CHAT_GONE = "chat_gone"
    QUEUE_FULL = "queue_full"
    UNQUEUED = "unqueued"
    WITHDRAWN = "withdrawn"
    NO_SYNTHESIS = "no_synthesis"
    APP_NOT_ALLOWED = "app_not_allowed"
    COMMAND_FAILED = "command_failed"
    COMMAND_TIMEOUT = "command_timeout"
    COMMAND_CUT = "command_cut"


_WORDS: dict[str, str] = {
    Reason.OVERLAP: N_("The run before it had not ended."),
    Reason.MISSED: N_("Several runs were missed while the gateway was off or asleep. One run makes up for them."),
    Reason.BACKOFF: N_("The job keeps failing, so it waits longer between tries."),
    Reason.CHAT_STOPPED: N_("The chat is stopped. Send it a message or press Resume there to let the job run."),
    Reason.CHAT_GONE: N_("The job's chat is closed or out of its reach. Reopen it, or choose another."),
    Reason.QUEUE_FULL: N_("The chat's queue is full."),
    Reason.UNQUEUED: N_("Its message was removed from the chat's queue."),
    Reason.WITHDRAWN: N_("The job was paused or changed while its message waited in the queue."),
    Reason.NO_SYNTHESIS: N_("Another turn in its chat failed, so its sub-agents' results went with the next one."),
    Reason.APP_NOT_ALLOWED: N_("Its app is disabled, or no longer has the cron permission."),
    Reason.COMMAND_FAILED: N_("The command failed."),
    Reason.COMMAND_TIMEOUT: N_("The command reached its time limit."),
    Reason.COMMAND_CUT: N_("The app restarted while the command ran."),
    **{ending: words.cause for ending, words in WORDS.items()},
}


class Run(Record, frozen=True):
    """The schema describes the fields."""

    id: RunId
    job_id: JobId
    cause: Cause
    status: Status
    reason: str
    detail: str
    times: int
    due_at: float
    started_at: float
    ended_at: float | None
    slot_id: SlotId | None
    queue_id: int | None
    deliver_to: SlotId | None
    delivery: Delivery | None
    output: str

    @property
    def tag(self) -> str:
        """What its queued message and its turns, resumes and syntheses too, carry in their `job`."""
        return f"{subagents.RUN}{self.job_id}:{self.id}"


def explain(reason: Reason | Ending | str) -> str:
    return _WORDS.get(reason, "")


def select(db: Db, where: str, *values: object) -> list[Run]:
    return db.all(Run, f"SELECT {columns(Run)} FROM cron_runs WHERE {where}", *values)


def find(db: Db, run_id: int) -> Run | None:
    return next(iter(select(db, "id = ?", run_id)), None)


def tagged(db: Db, job: str) -> list[Run]:
    """The runs that a turn or a message with this `job` works for. Only a synthesis can have several."""
    return [run for tag in subagents.runs_in(job) if (run := find(db, int(tag.rpartition(":")[2])))]


def live(db: Db, job_id: JobId) -> list[Run]:
    """Queued, running, or waiting for an automatic resume or for its sub-agents."""
    return select(db, "job_id = ? AND ended_at IS NULL", job_id)


def add(tx: Tx, job: Job, cause: Cause, due_at: float, status: Status, **fields: object) -> Run:
    run_id = tx.insert(
        "cron_runs", job_id=job.id, cause=cause, status=status, due_at=due_at, started_at=tx.now, **fields
    )
    tx.run(
        "DELETE FROM cron_runs WHERE ended_at IS NOT NULL AND delivery IS NOT 'waiting'"
        " AND id IN (SELECT id FROM cron_runs WHERE job_id = ? ORDER BY id DESC LIMIT -1 OFFSET ?)",
        *(job.id, KEPT_PER_JOB),
    )
    tx.touch(JobsChanged())
    return select(tx, "id = ?", run_id)[0]


def add_skip(tx: Tx, job: Job, cause: Cause, due_at: float, reason: Reason) -> Run:
    """Equal skips in a row share one entry, so that they never push the run that explains them out of the history."""
    for last in select(tx, "job_id = ? ORDER BY id DESC LIMIT 1", job.id):
        if (last.status, last.reason, last.cause) == (Status.SKIPPED, reason, cause):
            return update(tx, last.id, times=last.times + 1, ended_at=tx.now)
    return add(tx, job, cause, due_at, Status.SKIPPED, reason=reason, ended_at=tx.now)


def update(tx: Tx, run_id: RunId, /, **fields: object) -> Run:
    tx.update("cron_runs", run_id, **fields)
    tx.touch(JobsChanged())
    return select(tx, "id = ?", run_id)[0]
