"""Making, changing, approving, running and deleting jobs. A job never gets more than its maker has."""

from typing import Any

from kirocrew import apps, audit
from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import notifications
from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Mode
from kirocrew.crew import subagents
from kirocrew.dashboard import chat_handlers
from kirocrew.dashboard.chat_api import ownership
from kirocrew.errors import N_, ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.schedule import chats, history, jobs, runs, timing
from kirocrew.schedule.history import Cause, Reason, Run, Status
from kirocrew.schedule.jobs import Job, JobId
from kirocrew.schedule.requests import JobEdit, NewJob, When
from kirocrew.store import Tx

MAX_JOBS = {CallerKind.PERSON: 10_000, CallerKind.APP: 1000, CallerKind.AGENT: 20}

PROPOSED = N_("The agent asks for a scheduled job. It will not run until you approve it under Schedules.")

_SHAPE_A_MESSAGE = "message", "command", "mode", "slot_id", "time_limit"


def create(tx: Tx, caller: Caller, request: NewJob) -> Job:
    """For the owner or an app. An agent can only `propose`."""
    assert caller.kind in (CallerKind.PERSON, CallerKind.APP)
    apps.require(tx, caller, "cron")
    job = _insert(tx, caller, _columns(tx, caller, request, None), app=caller.app, enabled=request.enabled is not False)
    audit.record(tx, "cron_created", caller, job=str(job.id), mode=job.mode, command=bool(job.command))
    return job


def propose(tx: Tx, caller: Caller, slot_id: SlotId, name: str, message: str, when: When) -> Job:
    """An agent's job: a message to its own chat, in normal mode, which does nothing until the owner approves it."""
    slot = ownership.by_id(tx, caller, slot_id)
    if slot.parent_id:
        raise ApiError(Code.CRON_FROM_SUBAGENT)
    request = NewJob(when.cron, when.every, when.at, when.timezone, name=name, message=message, mode="normal")
    job = _insert(tx, caller, _columns(tx, caller, request, None), slot_id=slot.id, proposed_in=slot.id, approved=False)
    audit.record(tx, "cron_proposed", caller, slot.name, job=str(job.id))
    notifications.about(tx, slot, "cron_proposed", PROPOSED, f"{job.name}: {job.schedule.in_words()}", "cron", job.url)
    return job


def approve(tx: Tx, caller: Caller, job_id: int) -> Job:
    """A one-off whose time has passed meanwhile runs at once."""
    job = jobs.reached(tx, caller, job_id)
    if not caller.is_person:
        raise ApiError(Code.OWNER_ONLY)
    if not job.approved:
        jobs.update(tx, job.id, approved=True)
        jobs.plan(tx, jobs.get(tx, job.id))
        if job.at and job.enabled:
            jobs.update(tx, job.id, next_run_at=job.at)
        audit.record(tx, "cron_approved", caller, job=str(job.id))
    return jobs.get(tx, job.id)


def edit(tx: Tx, caller: Caller, job_id: int, request: JobEdit) -> Job:
    """An app's job is held to the app's rights whoever edits it, because the app can edit it next."""
    apps.require(tx, caller, "cron")
    old = jobs.reached(tx, caller, job_id)
    author = Caller(CallerKind.APP, old.app, old.app) if old.app else caller
    changes = {name: new for name, new in _columns(tx, author, request, old).items() if new != getattr(old, name)}
    if changes:
        jobs.update(tx, old.id, **changes, failures=0, retry_at=0)
        job = jobs.get(tx, old.id)
        if job.schedule != old.schedule:
            jobs.plan(tx, job)
        if changes.keys() & _SHAPE_A_MESSAGE:
            outdate_queued(tx, job)
        if changes.keys() & {"agent", "folder"} and (own := chats.reachable(tx, job, job.own_slot_id)):
            change = chat_handlers.SlotEdit(agent=changes.get("agent"), folder=changes.get("folder"))
            chat_handlers.update_slot(tx, author, own.id, change)
        audit.record(tx, "cron_changed", caller, job=str(job.id), fields=list(changes), mode=job.mode)
    return jobs.get(tx, old.id) if request.enabled is None else enable(tx, caller, old.id, request.enabled)


def enable(tx: Tx, caller: Caller, job_id: int, enabled: bool) -> Job:
    """Nothing catches up for the time that a job was paused. A run that has started goes on."""
    job = _to_start(tx, caller, job_id) if enabled else jobs.reached(tx, caller, job_id)
    jobs.update(tx, job.id, enabled=enabled, owner_paused=not enabled and (caller.is_person or job.owner_paused))
    if enabled != job.enabled:
        jobs.update(tx, job.id, retry_at=0)
        jobs.plan(tx, jobs.get(tx, job.id))
        audit.record(tx, "cron_enabled" if enabled else "cron_paused", caller, job=str(job.id))
    if not enabled:
        _withdraw_queued(tx, job)
    return jobs.get(tx, job.id)


def run_now(tx: Tx, caller: Caller, job_id: int) -> Run:
    """Also while it is paused or backs off. Its schedule stays as it is."""
    job = _to_start(tx, caller, job_id)
    if not job.approved:
        raise ApiError(Code.CRON_NOT_APPROVED)
    audit.record(tx, "cron_run", caller, job=str(job.id))
    return runs.start(tx, job, Cause.MANUAL, tx.now)


def stop(tx: Tx, caller: Caller, job_id: int) -> None:
    """Ends the run that is under way. For a turn, that is its chat's Stop."""
    job = jobs.reached(tx, caller, job_id)
    _end_outside_turns(tx, job)
    for run in history.live(tx, job.id):
        assert run.slot_id
        chat_handlers.stop_slot(tx, caller, run.slot_id)
    audit.record(tx, "cron_stopped", caller, job=str(job.id))


def delete(tx: Tx, caller: Caller, job_id: int) -> None:
    """With its history. Its chat stays. A turn that is open goes on, and a resume that is armed is cancelled."""
    job = jobs.reached(tx, caller, job_id)
    _end_outside_turns(tx, job)
    unfinished = history.live(tx, job.id)
    tx.run("DELETE FROM cron_jobs WHERE id = ?", job.id)
    tx.touch(jobs.JobsChanged())
    for run in unfinished:
        assert run.slot_id
        subagents.stop_waiting(tx, run.slot_id, run.tag)
        if runs.has_the_turn(tx, run) and chats.reachable(tx, job, run.slot_id):
            chat_handlers.cancel_resume(tx, caller, run.slot_id)
    audit.record(tx, "cron_deleted", caller, job=str(job.id))


def outdate_queued(tx: Tx, job: Job) -> None:
    """For a job whose words or rights have changed. A one-off has no next run to make up for it, so it is due again."""
    if job.at and job.enabled and any(run.status is Status.QUEUED for run in history.live(tx, job.id)):
        jobs.update(tx, job.id, next_run_at=job.at)
    _withdraw_queued(tx, job)


def _withdraw_queued(tx: Tx, job: Job) -> None:
    for run in history.live(tx, job.id):
        runs.withdraw(tx, run, Reason.WITHDRAWN)


def _end_outside_turns(tx: Tx, job: Job) -> None:
    _withdraw_queued(tx, job)
    for run in history.live(tx, job.id):
        if run.slot_id is None:
            runs.end(tx, run, Status.STOPPED, Ending.STOPPED)
            tx.emit(runs.CommandUnwanted(run.id))


def _to_start(tx: Tx, caller: Caller, job_id: int) -> Job:
    apps.require(tx, caller, "cron")
    job = jobs.reached(tx, caller, job_id)
    if job.owner_paused and not caller.is_person:
        raise ApiError(Code.CRON_PAUSED_BY_OWNER)
    return job


def _insert(tx: Tx, caller: Caller, columns: dict[str, Any], **origin: object) -> Job:
    if jobs.count(tx, caller) >= MAX_JOBS[caller.kind]:
        raise ApiError(Code.TOO_MANY_JOBS, f"at most {MAX_JOBS[caller.kind]:,}")
    job_id = JobId(tx.insert("cron_jobs", **columns | origin))
    jobs.plan(tx, jobs.get(tx, job_id))
    return jobs.get(tx, job_id)


def _columns(tx: Tx, author: Caller, request: JobEdit, old: Job | None) -> dict[str, Any]:
    """What the request says, checked against its author's rights."""
    schedule = request.schedule(old.schedule if old else None)
    if old is None or schedule != old.schedule:
        timing.next_runs(schedule, tx.now, 1)
    columns = {name: getattr(schedule, name) for name in schedule.__struct_fields__}
    columns |= _action(author, request, old)
    if request.name is not None:
        columns["name"] = " ".join(request.name.split())
    if request.agent is not None:
        columns["agent"] = chat_handlers.checked_agent(tx, request.agent)
    if request.folder is not None:
        columns["folder"] = chat_handlers.checked_folder(tx, author, request.folder)
    if request.time_limit is not None:
        columns["time_limit"] = request.time_limit or None
    if request.mode is not None:
        columns["mode"] = request.mode or None
        if request.mode not in ("", Mode.NORMAL):
            apps.require(tx, author, "sessionApproval")
    for column, name in ("slot_id", request.slot), ("deliver_to", request.deliver_to):
        if name is not None:
            columns[column] = _chat(tx, author, name) if name else None
    return columns


def _chat(tx: Tx, author: Caller, name: str) -> SlotId:
    """The owner is told which of a job's two chats is missing. An app gets the gate's one answer."""
    if author.is_person and not ownership.by_name_or_free(tx, author, name):
        raise ApiError(Code.SLOT_NOT_FOUND, f"no open chat is named {name}")
    return ownership.by_name(tx, author, name).id


def _action(author: Caller, request: JobEdit, old: Job | None) -> dict[str, str]:
    """Giving a message takes away the command, and the other way round."""
    if old and request.message is None and request.command is None:
        return {}
    message, command = ((text or "").strip().replace("\r\n", "\n") for text in (request.message, request.command))
    if command and not author.is_person:
        raise ApiError(Code.OWNER_ONLY, "command")
    if bool(message) == bool(command):
        raise ApiError(Code.INVALID_JOB_ACTION)
    return {"message": message, "command": command}
