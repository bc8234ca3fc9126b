"""Tools with which an agent asks for jobs in its own chat."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta

from kirocrew.callers import Caller
from kirocrew.dashboard.chat_api import validators
from kirocrew.gateway import Gateway
from kirocrew.schedule import operations, requests, views
from kirocrew.tools.chat import Nothing
from kirocrew.tools.table import own_slot, tool


class Proposal(requests.When, kw_only=True):
    name: requests.JobName
    message: Annotated[str, Meta(description="What this chat is sent at each run.")]

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "name", requests.MAX_NAME)
        validators.check_text(fields, "message", validators.MAX_NOTE)


class Which(validators.Request):
    id: Annotated[str, Meta(pattern="^[0-9]{1,18}$")]


@tool(asks=False)
async def cron_add(gateway: Gateway, caller: Caller, arguments: Proposal) -> str:
    """Ask for a job that sends this chat a message at set times. It runs only once the person has approved it.

    Give one of `cron` (five fields), `every` (seconds) and `at` (ISO 8601, for a single run). `timezone` is a name
    such as Europe/Berlin, by default the gateway's.
    """
    job = await gateway.run(operations.propose, caller, own_slot(caller), arguments.name, arguments.message, arguments)
    return f"Job {job.id}: {job.schedule.in_words()}. It does not run until the person approves it at {job.url}."


@tool(read_only=True)
async def cron_list(gateway: Gateway, caller: Caller, arguments: Nothing) -> views.JobList:
    """List the jobs that were asked for in this chat, with whether each is approved and how its last run went."""
    return views.listed(gateway.db, caller)


@tool()
async def cron_remove(gateway: Gateway, caller: Caller, arguments: Which) -> str:
    """Delete a job that was asked for in this chat."""
    await gateway.run(operations.delete, caller, int(arguments.id))
    return "The job is deleted."
