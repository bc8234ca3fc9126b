"""`kirocrew plan`: run, read and steer a chat's plan."""

from typing import Any

import click

from kirocrew.cli import connection, output
from kirocrew.cli.stdin import text_or_stdin


@click.group("plan")
def command() -> None:
    """Have a chat work through stages, one turn each."""


@command.command()
@click.argument("chat")
@click.argument("stages", nargs=-1)
@click.option("--title", default="", help="What the plan is for.  [default: its first stage]")
@click.option("--minutes", type=float, help="The time limit of each stage.  [default: that of any turn]")
@output.json_option
def run(chat: str, stages: tuple[str, ...], title: str, minutes: float | None, as_json: bool) -> None:
    """Start a plan. A chat that does not exist is made.

    With no STAGES it reads standard input: a stage on each line, where an indented line continues the one above.

    \b
        kirocrew plan run release "Run the tests" "Fix what fails" --minutes 30
        kirocrew plan run release < steps.md
    """
    plan = {"stages": stages or text_or_stdin(None), "title": title, "stage_minutes": minutes}
    with connection.connect() as gateway:
        key = gateway.call("POST", "/api/chat/slots", {"name": chat})["key"]
        _show(gateway.call("POST", f"{connection.slot_path(key)}/plan", plan), as_json)


@command.command()
@click.argument("chat")
@output.json_option
def show(chat: str, as_json: bool) -> None:
    """Show the chat's latest plan and how far it has come."""
    _show(connection.call("GET", f"{connection.slot_path(chat)}/plan", even_if_stopped=True), as_json)


def _add_action(name: str, summary: str, even_if_stopped: bool = False) -> None:
    @command.command(name, help=summary)
    @click.argument("chat")
    @output.json_option
    def act(chat: str, as_json: bool) -> None:
        _show(
            connection.call("POST", f"{connection.slot_path(chat)}/plan/{name}", even_if_stopped=even_if_stopped),
            as_json,
        )


_add_action("start", "Start the plan that the agent proposed.")
_add_action("pause", "Let the stage in hand finish, and start no other.", even_if_stopped=True)
_add_action("resume", "Go on from the first unfinished stage.")
_add_action("cancel", "End the plan and stop its stage, or discard a proposal.", even_if_stopped=True)


def _show(answer: Any, as_json: bool) -> None:
    plan = answer["plan"]
    if as_json:
        output.print_json(answer)
    elif plan is None:
        click.echo(f"{answer['slot']} has no plan.")
    else:
        state = plan["state"] if plan["reason"] in ("", "asked") else f"{plan['state']} ({plan['reason']})"
        progress = f"{state.replace('_', ' ')}, {plan['finished']} of {len(plan['stages'])} stages done"
        click.echo(output.inert(f"{plan['title']}: {progress}"))
        for number, stage in enumerate(plan["stages"], 1):
            click.echo(output.inert(f"[{'x' if number <= plan['finished'] else ' '}] {number}. {stage}"))
