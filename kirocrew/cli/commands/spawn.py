"""`kirocrew spawn`: start, read and cancel sub-agents."""

import time
from typing import Any

import click

from kirocrew.cli import connection, output
from kirocrew.cli.stdin import text_or_stdin

POLL_SECONDS = 0.25

_subagent_id = click.argument("subagent_id", metavar="ID", type=click.IntRange(min=1))


@click.group("spawn")
def command() -> None:
    """Have sub-agents work on tasks in the background."""


@command.command()
@click.argument("task", required=False)
@click.option("--chat", default="", help="The chat that lends its folder and gets the result in a synthesis turn.")
@click.option("--agent", default="", help="The agent to use.  [default: the chat's]")
@click.option("--wait", is_flag=True, help="Wait, and print the result. The status is 1 unless it completed.")
@output.json_option
def run(task: str | None, chat: str, agent: str, wait: bool, as_json: bool) -> None:
    """Start a sub-agent and print its id. With no TASK it reads standard input."""
    request = {"task": text_or_stdin(task), "slot": chat, "agent": agent}
    with connection.connect() as gateway:
        answer = gateway.call("POST", "/api/spawn", request)
        if wait:
            answer = _when_done(gateway, answer["id"])
    if as_json:
        output.print_json(answer)
    else:
        click.echo(output.inert(answer["result" if wait else "id"]))
    if wait and answer["error"]:
        raise click.ClickException(output.inert(answer["error"]))


@command.command("list")
@click.option("--chat", default="", help="Only this chat's.")
@output.json_option
def list_(chat: str, as_json: bool) -> None:
    """List sub-agents: the running ones, then the newest."""
    agents = connection.call("GET", f"/api/spawn?slot={connection.quoted(chat)}", even_if_stopped=True)["agents"]
    if as_json:
        output.print_json(agents)
        return
    rows = ([a["id"], _state(a), a["slot"], output.local_time(a["started"]), a["task"][:60]] for a in agents)
    output.print_table(["id", "state", "chat", "started", "task"], rows, "No sub-agents.")


@command.command()
@_subagent_id
@click.option("--transcript", is_flag=True, help="Show what it said and did, not only its result.")
@output.json_option
def show(subagent_id: int, transcript: bool, as_json: bool) -> None:
    """Show a sub-agent's state and result."""
    answer = connection.call(
        "GET", f"/api/spawn/{subagent_id}{'/transcript' if transcript else ''}", even_if_stopped=True
    )
    if as_json:
        output.print_json(answer)
    elif transcript:
        click.echo(output.inert("\n\n".join(f"{row['role']}: {row['content']}" for row in answer["messages"])))
    else:
        report = f"Task: {answer['task']}\nState: {_state(answer)}. {answer['error']}".rstrip()
        click.echo(output.inert(f"{report}\n\n{answer['result']}".rstrip()))


@command.command()
@_subagent_id
def cancel(subagent_id: int) -> None:
    """Cancel a sub-agent and those that it started."""
    with connection.connect() as gateway:
        gateway.call("DELETE", f"/api/spawn/{subagent_id}")
        state = gateway.call("GET", f"/api/spawn/{subagent_id}")["state"]
    click.echo(f"Sub-agent {subagent_id}: {state}.")


def _state(agent: Any) -> str:
    return "needs approval" if agent["approvals"] else str(agent["state"])


def _when_done(gateway: connection.Connection, subagent_id: str) -> Any:
    announced = set()
    while not (agent := gateway.call("GET", f"/api/spawn/{subagent_id}"))["done"]:
        for row in agent["approvals"]:
            if row["meta"]["approval_id"] not in announced:
                announced.add(row["meta"]["approval_id"])
                click.echo(output.inert(f"An approval waits in the chat {agent['slot']}: {row['content']}"), err=True)
        time.sleep(POLL_SECONDS)
    return agent
