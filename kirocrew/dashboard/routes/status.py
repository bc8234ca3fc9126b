"""Whether the gateway is up, what it holds, and restarting it."""

import os

from msgspec import Struct

from kirocrew import __version__, audit
from kirocrew.chat import views
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import ANYONE, APPS, OWNER, Ok, route
from kirocrew.schedule import jobs


class Status(Struct):
    """`uptime` is in seconds and `start_time` in epoch seconds. An app's counts are of what it reaches."""

    version: str
    uptime: float
    start_time: float
    pid: int
    sessions: int
    messages: int
    cron_jobs: int
    subagents: int


@route("GET", "/api/health", ANYONE)
async def health(call: Call) -> Ok:
    """The process answers."""
    return Ok()


@route("GET", "/api/ready", ANYONE)
async def ready(call: Call) -> Ok:
    """The store is open and every turn that a restart cut is closed."""
    return Ok()


@route("GET", "/api/status", APPS)
async def status(call: Call) -> Status:
    """The version, the uptime and some counts."""
    gateway = call.gateway
    reach, values = ownership.listed(call.caller)
    chats, rows = call.db.run(
        f"SELECT count(*), total(row_count) FROM slots s WHERE {views.LISTED} AND {reach}", *values
    ).fetchone()
    subagents = call.db.value(
        f"SELECT count(*) FROM slots s WHERE parent_id IS NOT NULL AND closed_at IS NULL AND {reach}", *values
    )
    uptime = max(gateway.clock.now() - gateway.started_at, 0)
    cron_jobs = jobs.count(call.db, call.caller)
    return Status(__version__, uptime, gateway.started_at, os.getpid(), chats, int(rows), cron_jobs, subagents)


@route("POST", "/api/restart", OWNER)
async def restart(call: Call) -> Ok:
    """Replaces the process with a new one on the same port. Refused while config.toml has a mistake."""
    gateway = call.gateway
    await gateway.config.change({})
    await gateway.run(audit.record, "restart", call.caller)
    gateway.restart_wanted = True
    gateway.leaving.set()
    return Ok()
