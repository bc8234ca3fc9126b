"""A run from its start to its end. A message goes through the chat's own rules; there is no turn loop here."""

from kirocrew import apps
from kirocrew.chat import armed, notifications, queue, slots, turns
from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Mode, Slot, Terms
from kirocrew.crew import subagents
from kirocrew.dashboard import chat_handlers
from kirocrew.errors import N_
from kirocrew.events import Event
from kirocrew.schedule import chats, history, jobs, results
from kirocrew.schedule.history import Cause, Reason, Run, RunId, Status
from kirocrew.schedule.jobs import Job
from kirocrew.store import Db, Tx
from kirocrew.text import clip

FIRED_AT_ONCE = 10  # Other writes wait for the transition.
LATE_SECONDS = 60
FIRST_BACKOFF_SECONDS = 120
MAX_BACKOFF_SECONDS = 6 * 3600

SKIPPED_FOR_GOOD = N_("This job's only run was skipped.")


class CommandDue(Event, frozen=True):
    job: Job
    run_id: RunId


class CommandUnwanted(Event, frozen=True):
    run_id: RunId


def seconds_until_due(db: Db, now: float) -> float | None:
    """How long until `fire_due` has work, if the clock runs evenly. None if no job is planned."""
    soonest = db.value("SELECT min(next_run_at) FROM cron_jobs WHERE next_run_at IS NOT NULL")
    if soonest is None:
        return None
    return 0 if db.value("SELECT 1 FROM cron_jobs WHERE stale_before > ? LIMIT 1", now) else max(soonest - now, 0)


def fire_due(tx: Tx) -> None:
    """Starts or skips the jobs that have been due longest. A run commits with its job's next time, so none repeats."""
    for job in jobs.select(tx, "stale_before > ? LIMIT ?", tx.now, FIRED_AT_ONCE):
        jobs.update(tx, job.id, retry_at=0)
        jobs.plan(tx, job)
    for job in jobs.select(tx, "next_run_at <= ? ORDER BY next_run_at LIMIT ?", tx.now, FIRED_AT_ONCE):
        _fire(tx, job)


def start(tx: Tx, job: Job, cause: Cause, due_at: float) -> Run:
    if job.app and not apps.permissions_of(tx, job.app).cron:
        return _skip(tx, job, cause, due_at, Reason.APP_NOT_ALLOWED)
    if history.live(tx, job.id):
        return history.add_skip(tx, job, cause, due_at, Reason.OVERLAP)
    if cause is not Cause.MANUAL and tx.now < job.retry_at:
        return history.add_skip(tx, job, cause, due_at, Reason.BACKOFF)
    if job.command:
        run = _begin(tx, job, cause, due_at, Status.RUNNING)
        tx.emit(CommandDue(job, run.id))
        return run
    slot = chats.reachable(tx, job, job.slot_id) if job.slot_id else chats.own(tx, job)
    if slot is None:
        return end(tx, _begin(tx, job, cause, due_at, Status.RUNNING), Status.ERROR, Reason.CHAT_GONE)
    if slot.stopped:
        return _skip(tx, job, cause, due_at, Reason.CHAT_STOPPED)
    if queue.is_full(tx, slot.id):
        return _skip(tx, job, cause, due_at, Reason.QUEUE_FULL)
    run = _begin(tx, job, cause, due_at, Status.QUEUED, slot_id=slot.id)
    terms = Terms(run.tag, _mode(tx, job, slot), job.time_limit)
    sent = chat_handlers.send_to_slot(tx, job.caller, slot.id, job.message, terms=terms, cron=job.name)
    return history.update(tx, run.id, queue_id=int(sent.id) if sent.id else None)


def end(tx: Tx, run: Run, status: Status, reason: str = "", detail: str = "", output: str = "") -> Run:
    job = jobs.get(tx, run.job_id)
    slot = slots.find(tx, run.slot_id) if run.slot_id else None
    destination = job.deliver_to if job.deliver_to != run.slot_id else None
    if run.slot_id is None and output.strip():
        destination = job.deliver_to or job.slot_id or chats.own(tx, job).id
    if slot:
        subagents.stop_waiting(tx, slot.id, run.tag)
    if slot and not job.caller.reaches(slot.id, slot.app, slot.session):  # Its app has lost the chat meanwhile.
        detail = output = ""
    if slot and slot.private:  # Its text stays out of the history, but for as long as a delivery takes.
        detail, output = "", output if destination else ""
    output = clip(output, history.MAX_OUTPUT) if output.strip() else ""
    run = history.update(tx, run.id, status=status, reason=reason, detail=detail, output=output, ended_at=tx.now)
    jobs.update(tx, job.id, last_status=status)
    if status is Status.OK:
        jobs.update(tx, job.id, failures=0, retry_at=0)
    elif status is Status.ERROR:
        _count_failure(tx, job, run)
    if destination and output:
        results.deliver(tx, job, run, destination)
    return run


def withdraw(tx: Tx, run: Run, reason: Reason) -> None:
    """Takes a run that still waits in a chat's queue out of it."""
    if run.status is Status.QUEUED and run.slot_id and run.queue_id:
        skipped = end(tx, run, Status.SKIPPED, reason)
        queue.remove(tx, slots.get(tx, run.slot_id), run.queue_id)
        if reason is not Reason.WITHDRAWN:  # Otherwise it was the job that somebody acted on.
            _tell_if_last(tx, jobs.get(tx, run.job_id), skipped)


def has_the_turn(db: Db, run: Run) -> bool:
    """Whether its chat's latest turn is its own, and is open or about to be resumed."""
    slot = slots.find(db, run.slot_id) if run.slot_id else None
    if slot is None or (last := turns.find(db, slot.last_turn)) is None:
        return False
    return run.tag in last.job.split() and (last.ending is None or armed.find(db, slot.id) is not None)


def _fire(tx: Tx, job: Job) -> None:
    due_at = job.next_run_at
    assert due_at is not None
    jobs.plan(tx, job, since=due_at)
    following = job.schedule.after(due_at)
    several = following is not None and following <= tx.now
    if several:
        history.add_skip(tx, job, Cause.SCHEDULE, due_at, Reason.MISSED)
    run = start(tx, job, Cause.CATCH_UP if several or tx.now - due_at > LATE_SECONDS else Cause.SCHEDULE, due_at)
    _tell_if_last(tx, job, run)


def _tell_if_last(tx: Tx, job: Job, run: Run) -> None:
    if job.at and run.status is Status.SKIPPED and run.cause is not Cause.MANUAL:
        results.tell_owner(tx, job, "cron_skipped", SKIPPED_FOR_GOOD, history.explain(run.reason))


def _begin(tx: Tx, job: Job, cause: Cause, due_at: float, status: Status, **fields: object) -> Run:
    jobs.update(tx, job.id, last_run_at=tx.now, last_status=status)
    return history.add(tx, job, cause, due_at, status, **fields)


def _skip(tx: Tx, job: Job, cause: Cause, due_at: float, reason: Reason) -> Run:
    """For a reason that the last run does not already show."""
    jobs.update(tx, job.id, last_status=Status.SKIPPED)
    return history.add_skip(tx, job, cause, due_at, reason)


def _mode(db: Db, job: Job, slot: Slot) -> Mode | None:
    """Trust that a person picked in the chat is never the job's. A mate's profile is, unless the job declares one."""
    if job.app and not apps.permissions_of(db, job.app).session_approval:
        return Mode.NORMAL
    return job.mode or (None if slot.standing_mode else Mode.NORMAL)


def _count_failure(tx: Tx, job: Job, run: Run) -> None:
    """The first failure in a row notifies. Each later one doubles the wait before the next try."""
    wait = min(FIRST_BACKOFF_SECONDS << min(job.failures - 1, 16), MAX_BACKOFF_SECONDS) if job.failures else 0
    jobs.update(tx, job.id, failures=job.failures + 1, retry_at=tx.now + wait if wait else 0)
    capped = run.reason == Ending.SPEND_LIMIT  # Every job meets the cap at the same time.
    if job.failures or (capped and notifications.any_unread(tx, kind=run.reason)):
        return
    results.tell_owner(tx, job, run.reason if capped else "cron_failed", history.explain(run.reason), run.detail)
