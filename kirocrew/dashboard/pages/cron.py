"""The pages of cron: the list of jobs, one job with its history, and the form."""

from aiohttp import web

from kirocrew.agents import catalog
from kirocrew.callers import GATEWAY
from kirocrew.chat.views import LISTED
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.pages.shell import Paging, render
from kirocrew.dashboard.routes.cron import job_id
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.schedule import jobs, timing, views
from kirocrew.schedule.jobs import Job
from kirocrew.store import Db

JOBS_A_PAGE = 50
RUNS_A_PAGE = 20
CHATS_OFFERED = 500


@route("GET", "/cron", OWNER)
async def jobs_page(call: Call, query: Paging) -> web.Response:
    """The jobs: those that wait for approval, then those that fail, then the rest by name."""
    shown = await call.gateway.store.read(_jobs_on, query.page)
    more = jobs.count(call.db, call.caller) > query.page * JOBS_A_PAGE
    return await render(call, "cron/jobs.html", jobs=shown, page=query.page, more=more)


def _jobs_on(db: Db, page: int) -> list[views.JobView]:
    sql = "SELECT id FROM cron_jobs ORDER BY approved, failures = 0, name COLLATE NOCASE, id LIMIT ? OFFSET ?"
    return [views.job(db, jobs.get(db, each)) for each in db.column(sql, JOBS_A_PAGE, (page - 1) * JOBS_A_PAGE)]


@route("GET", "/cron/new", OWNER)
async def new_job_page(call: Call) -> web.Response:
    """The form for a new job."""
    return await _form(call, None)


@route("GET", "/cron/{id}", OWNER)
async def job_page(call: Call, query: Paging) -> web.Response:
    """One job, and its history."""
    job = jobs.reached(call.db, call.caller, job_id(call))
    history = views.runs(call.db, job, RUNS_A_PAGE, (query.page - 1) * RUNS_A_PAGE)
    more = history.total > query.page * RUNS_A_PAGE
    return await render(
        call, "cron/job.html", job=views.job(call.db, job), runs=history.runs, page=query.page, more=more
    )


@route("GET", "/cron/{id}/edit", OWNER)
async def edit_job_page(call: Call) -> web.Response:
    """The form for a job that exists."""
    return await _form(call, jobs.reached(call.db, call.caller, job_id(call)))


async def _form(call: Call, job: Job | None) -> web.Response:
    reach, values = ownership.listed(job.caller if job else GATEWAY)
    chats = call.db.run(
        f"SELECT name, iif(title = '', name, title) FROM slots s WHERE {LISTED} AND {reach}"
        " ORDER BY active_at DESC LIMIT ?",
        *(*values, CHATS_OFFERED),
    )
    return await render(
        call,
        "cron/form.html",
        job=job and views.job(call.db, job),
        at=f"{job.schedule.local(job.at):%Y-%m-%dT%H:%M:%S}" if job and job.at else "",
        chats=dict(chats),
        agents=catalog.offered(call.gateway.settings),
        zones=timing.zone_names().values(),
    )
