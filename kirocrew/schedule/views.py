"""Jobs and runs as the API and the pages give them. Times are epoch seconds."""

from msgspec import Struct

from kirocrew.callers import Caller
from kirocrew.chat import slots
from kirocrew.chat.model import Mode
from kirocrew.ids import SlotId
from kirocrew.schedule import chats, history, jobs, timing
from kirocrew.schedule.history import Cause, Delivery, Run, Status
from kirocrew.schedule.jobs import Job
from kirocrew.schedule.requests import When
from kirocrew.store import Db

PREVIEWED_RUNS = 3


class JobView(Struct):
    """`schedule` is the schedule in words. `chat` is where it works now: the `slot` it was given, or its own.

    A job with `approved` false came from an agent, and waits for the owner. `failures` counts those in a row.
    """

    id: str
    name: str
    message: str
    command: str
    enabled: bool
    approved: bool
    cron_expr: str | None
    every_secs: int | None
    at_ts: float | None
    timezone: str
    schedule: str
    agent: str
    folder: str
    mode: Mode | None
    time_limit: int | None
    slot: str | None
    deliver_to: str | None
    chat: str | None
    app: str | None
    running: bool
    failures: int
    last_run_ts: float | None
    next_run_ts: float | None
    last_status: str | None
    ok: bool = True


class JobList(Struct):
    jobs: list[JobView]


class RunView(Struct):
    """`reason` is a code and `explanation` its sentence. `times` counts equal skips in a row, up to `ended_ts`."""

    id: str
    cause: Cause
    status: Status
    reason: str
    explanation: str
    detail: str
    times: int
    due_ts: float
    started_ts: float
    ended_ts: float | None
    delivery: Delivery | None
    output: str


class History(Struct):
    """The newest first."""

    runs: list[RunView]
    total: int


class Preview(Struct):
    """`local` has the same times as `next_runs`, on the clocks of `timezone`."""

    schedule: str
    timezone: str
    next_runs: list[float]
    local: list[str]


def job(db: Db, job: Job) -> JobView:
    chat = chats.reachable(db, job, job.slot_id or job.own_slot_id)
    next_run = job.next_run_at
    if next_run is not None and next_run < job.retry_at:
        next_run = job.schedule.after(job.retry_at, since=next_run)
    return JobView(
        id=str(job.id),
        name=job.name,
        message=job.message,
        command=job.command,
        enabled=job.enabled,
        approved=job.approved,
        cron_expr=job.cron,
        every_secs=job.every,
        at_ts=job.at,
        timezone=job.timezone,
        schedule=job.schedule.in_words(),
        agent=job.agent,
        folder=job.folder,
        mode=job.mode,
        time_limit=job.time_limit,
        slot=_name(db, job.slot_id),
        deliver_to=_name(db, job.deliver_to),
        chat=chat.name if chat else None,
        app=job.app,
        running=bool(history.live(db, job.id)),
        failures=job.failures,
        last_run_ts=job.last_run_at,
        next_run_ts=next_run,
        last_status=job.last_status,
    )


def listed(db: Db, caller: Caller) -> JobList:
    return JobList([job(db, each) for each in jobs.listed(db, caller)])


def run(run: Run) -> RunView:
    return RunView(
        *(str(run.id), run.cause, run.status, run.reason, history.explain(run.reason), run.detail, run.times),
        *(run.due_at, run.started_at, run.ended_at, run.delivery, run.output),
    )


def runs(db: Db, job: Job, limit: int, offset: int) -> History:
    found = history.select(db, "job_id = ? ORDER BY id DESC LIMIT ? OFFSET ?", job.id, limit, offset)
    return History(list(map(run, found)), db.value("SELECT count(*) FROM cron_runs WHERE job_id = ?", job.id))


def preview(when: When, now: float) -> Preview:
    schedule = when.schedule()
    times = timing.next_runs(schedule, now, PREVIEWED_RUNS)
    local = [schedule.local(time).isoformat(timespec="seconds") for time in times]
    return Preview(schedule.in_words(), schedule.timezone, times, local)


def _name(db: Db, slot_id: SlotId | None) -> str | None:
    slot = slots.find(db, slot_id) if slot_id else None
    return slot.name if slot else None
