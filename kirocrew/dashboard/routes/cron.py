"""Cron jobs and their history."""

from collections.abc import Callable
from typing import Annotated, Concatenate, ParamSpec

from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, OWNER, Ok, route
from kirocrew.errors import Code
from kirocrew.gateway import Gateway
from kirocrew.schedule import history, jobs, operations, views
from kirocrew.schedule.requests import JobEdit, NewJob, Switch, When
from kirocrew.schedule.scheduler import Scheduler
from kirocrew.store import Tx

P = ParamSpec("P")


class HistoryPage(Struct):
    limit: Annotated[int, Meta(ge=1, le=10_000)] = history.KEPT_PER_JOB
    offset: Annotated[int, Meta(ge=0, le=10_000)] = 0


class Started(Struct):
    """A run that could not start has the status `skipped`, and a reason."""

    ok: bool
    run: views.RunView


def attach(gateway: Gateway) -> None:
    Scheduler(gateway).attach()
    gateway.events.subscribe(jobs.JobsChanged, lambda _: gateway.feed.add("cron_changed", {}))


def job_id(call: Call) -> int:
    return call.number("id", Code.CRON_NOT_FOUND)


async def _changed(
    call: Call, operation: Callable[Concatenate[Tx, Caller, P], jobs.Job], *args: P.args, **kwargs: P.kwargs
) -> views.JobView:
    """The answer comes from the transition, so that a repeat under the same `Idempotency-Key` can be given it."""
    return await call.run(lambda tx, caller: views.job(tx, operation(tx, caller, *args, **kwargs)))


@route("GET", "/api/crons", APPS)
async def list_jobs(call: Call) -> views.JobList:
    """Every job or, for an app, its own."""
    return await call.gateway.store.read(views.listed, call.caller)


@route("POST", "/api/crons", APPS)
async def create_job(call: Call, body: NewJob) -> views.JobView:
    """Makes a job. An app needs the `cron` permission."""
    return await _changed(call, operations.create, body)


@route("POST", "/api/crons/preview", APPS)
async def preview_schedule(call: Call, body: When) -> views.Preview:
    """A schedule in words, with its next three runs. It changes nothing."""
    return views.preview(body, call.gateway.clock.now())


@route("GET", "/api/crons/{id}", APPS)
async def read_job(call: Call) -> views.JobView:
    """One job."""
    return views.job(call.db, jobs.reached(call.db, call.caller, job_id(call)))


@route("PATCH", "/api/crons/{id}", APPS)
async def edit_job(call: Call, body: JobEdit) -> views.JobView:
    """Changes a job, and ends its backoff."""
    return await _changed(call, operations.edit, job_id(call), body)


@route("DELETE", "/api/crons/{id}", APPS)
async def delete_job(call: Call) -> Ok:
    """Deletes a job and its history, and ends its command if that runs. Its chat stays."""
    await call.run(operations.delete, job_id(call))
    return Ok()


@route("POST", "/api/crons/{id}/enable", APPS)
async def enable_job(call: Call, body: Switch) -> views.JobView:
    """Pauses a job, or lets it go on from now."""
    return await _changed(call, operations.enable, job_id(call), body.enabled)


@route("POST", "/api/crons/{id}/approve", OWNER)
async def approve_job(call: Call) -> views.JobView:
    """Lets a job that an agent asked for run. To refuse it, delete it."""
    return await _changed(call, operations.approve, job_id(call))


@route("POST", "/api/crons/{id}/run", APPS)
async def run_job(call: Call) -> Started:
    """Starts a run now, even if the job is paused or backs off."""
    return await call.run(lambda tx, caller: Started(True, views.run(operations.run_now(tx, caller, job_id(call)))))


@route("POST", "/api/crons/{id}/stop", APPS)
async def stop_job(call: Call) -> Ok:
    """Ends the run that is under way: its command, its place in a queue or, by its chat's Stop, its turn."""
    await call.run(operations.stop, job_id(call))
    return Ok()


@route("GET", "/api/crons/{id}/history", APPS)
async def job_history(call: Call, query: HistoryPage) -> views.History:
    """The job's runs and skips, the newest first. The last 100 are kept."""
    job = jobs.reached(call.db, call.caller, job_id(call))
    return await call.gateway.store.read(views.runs, job, query.limit, query.offset)
