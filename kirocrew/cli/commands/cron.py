"""`kirocrew cron`: jobs that send a message or run a command at set times."""

import re
from typing import Any

import click

from kirocrew.cli import connection
from kirocrew.cli.output import json_option, local_time, print_json, print_table
from kirocrew.cli.parameters import folder_option, mode_option, together

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def _duration(context: click.Context, option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if match := re.fullmatch(r"([0-9]{1,10}) *([smhdw]?)", text.strip().lower()):
        return int(match[1]) * _SECONDS[match[2]]
    raise click.BadParameter("give a whole number and one of s, m, h, d and w, such as 15m")


_schedule_options = together(
    click.option("--cron", metavar="EXPRESSION", help='Five fields, such as "0 9 * * 1-5".'),
    click.option("--every", metavar="DURATION", callback=_duration, help="An interval, such as 15m, 2h or 1d."),
    click.option("--at", metavar="TIME", help='A single run, such as "2030-01-31 09:00".'),
    click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin. By default, this machine's."),
)
_job_options = together(
    click.option("--message", help="What the agent is sent."),
    click.option("--command", help="A shell command to run instead. Its output becomes a note."),
    _schedule_options,
    click.option("--chat", "slot", metavar="KEY", help="Send to this chat, not to one of the job's own."),
    click.option("--deliver-to", metavar="KEY", help="Leave the result in this chat as a note."),
    click.option("--agent", help="The agent of the job's own chat."),
    folder_option("The working folder of its own chat, or of its command."),
    mode_option("The approval mode of a run."),
    click.option("--time-limit", metavar="DURATION", callback=_duration, help="The longest that a run may take."),
    json_option,
)
_job = click.argument("job", type=click.IntRange(1))


def _call(method: str, path: str = "", body: object = None) -> Any:
    return connection.call(method, f"/api/crons{path}", body, even_if_stopped=True)


def _state(job: dict[str, Any]) -> str:
    if not job["approved"]:
        return "needs approval"
    return local_time(job["next_run_ts"]) or ("none" if job["enabled"] else "paused")


def _report(job: dict[str, Any], as_json: bool = False) -> None:
    if as_json:
        print_json(job)
    else:
        click.echo(f"Job {job['id']}, {job['name']}: {job['schedule']}. Next run: {_state(job)}.")


@click.group("cron")
def command() -> None:
    """Send a message or run a command at set times. JOB is an id from `kirocrew cron list`."""


@command.command("list")
@json_option
def list_jobs(as_json: bool) -> None:
    """List the jobs."""
    jobs = _call("GET")["jobs"]
    if as_json:
        print_json(jobs)
    else:
        rows = ((job["id"], job["name"], job["schedule"], _state(job), job["last_status"]) for job in jobs)
        print_table(("id", "name", "schedule", "next run", "last"), rows, "No jobs. Make one with `kirocrew cron add`.")


@command.command()
@_job
def show(job: int) -> None:
    """Print all that a job does, as JSON."""
    print_json(_call("GET", f"/{job}"))


@command.command()
@click.argument("name")
@_job_options
def add(as_json: bool, **fields: object) -> None:
    """Make a job from a schedule, and a message or a command."""
    _report(_call("POST", body=fields), as_json)


@command.command()
@_job
@click.option("--name")
@_job_options
def edit(job: int, as_json: bool, **fields: object) -> None:
    """Change a job. An empty text takes a chat, an agent or a folder away."""
    _report(_call("PATCH", f"/{job}", fields), as_json)


@command.command()
@_schedule_options
def preview(**fields: object) -> None:
    """Print a schedule in words, and its next three runs."""
    answer = _call("POST", "/preview", fields)
    click.echo("\n".join([answer["schedule"], *answer["local"]]))


@command.command()
@_job
def pause(job: int) -> None:
    """Start no more runs. One that is under way goes on."""
    _report(_call("POST", f"/{job}/enable", {"enabled": False}))


@command.command()
@_job
def resume(job: int) -> None:
    """Let a paused job go on from now."""
    _report(_call("POST", f"/{job}/enable", {"enabled": True}))


@command.command()
@_job
def approve(job: int) -> None:
    """Let a job that an agent asked for run. Read it first, with `show`."""
    _report(_call("POST", f"/{job}/approve"))


@command.command("run")
@_job
def run_now(job: int) -> None:
    """Start a run now."""
    run = connection.call("POST", f"/api/crons/{job}/run")["run"]
    if run["reason"]:
        raise connection.Refused(run["explanation"], run["reason"])
    click.echo(f"The run is {run['status']}. `kirocrew cron history {job}` will show how it went.")


@command.command()
@_job
def stop(job: int) -> None:
    """End the run that is under way."""
    _call("POST", f"/{job}/stop")


@command.command()
@_job
def remove(job: int) -> None:
    """Delete a job and its history. Its chat stays."""
    _call("DELETE", f"/{job}")


@command.command()
@_job
@json_option
def history(job: int, as_json: bool) -> None:
    """List a job's runs and skips, the newest first. The JSON has their whole output."""
    runs = _call("GET", f"/{job}/history")["runs"]
    if as_json:
        print_json(runs)
    else:
        print_table(("started", "status", "cause", "result"), map(_history_row, runs), "It has not run yet.")


def _history_row(run: dict[str, Any]) -> tuple[str, ...]:
    status = run["status"] if run["times"] == 1 else f"{run['status']} ×{run['times']}"
    result = f"{run['explanation']} {run['detail']}" if run["reason"] else run["output"][:80]
    return local_time(run["started_ts"]), status, run["cause"], result
