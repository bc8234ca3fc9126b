"""`kirocrew mate`: named profiles with a standing chat."""

from typing import Any, TextIO

import click

from kirocrew.cli import connection
from kirocrew.cli.output import json_option, print_json, print_table
from kirocrew.cli.parameters import folder_option, mode_option, together

_profile_options = together(
    click.option("--description", help="What it is for, in a line."),
    click.option("--instructions", help="What its agent is told at the start of every session."),
    click.option("--instructions-file", type=click.File(encoding="utf-8-sig"), help="The same from a file, or -."),
    click.option("--agent", help="Its agent. By default, that of a new chat."),
    folder_option("Its working folder."),
    mode_option("The approval mode of every turn. By default, normal."),
    click.option("--accept-agents/--refuse-agents", "accepts_agents", default=None, help="Messages from other agents."),
    json_option,
)


def _call(method: str, name: str | None = None, body: object = None) -> Any:
    return connection.call(
        method, "/api/mates" if name is None else f"/api/mates/{connection.quoted(name)}", body, even_if_stopped=True
    )


def _save(method: str, path: str | None, /, as_json: bool, instructions_file: TextIO | None, **fields: object) -> None:
    if instructions_file:
        if fields["instructions"] is not None:
            raise click.UsageError("Give --instructions or --instructions-file, not both.")
        try:
            fields["instructions"] = instructions_file.read()
        except UnicodeDecodeError:
            raise click.UsageError(f"{instructions_file.name} is not UTF-8 text.") from None
    mate = _call(method, path, fields)
    if as_json:
        print_json(mate)
    else:
        click.echo(f"{mate['name']} works in the chat {mate['slot']}, in {mate['mode']} mode.")


@click.group("mate")
def command() -> None:
    """Named profiles, each with a standing chat and an approval mode that outlasts a restart."""


@command.command("list")
@json_option
def list_mates(as_json: bool) -> None:
    """List the mates."""
    mates = _call("GET")["mates"]
    if as_json:
        print_json(mates)
    else:
        rows = ((mate["name"], mate["slot"], mate["mode"], mate["description"]) for mate in mates)
        print_table(("name", "chat", "mode", "description"), rows, "No mates. Make one with `kirocrew mate add`.")


@command.command()
@click.argument("name")
def show(name: str) -> None:
    """Print a mate's profile, as JSON."""
    print_json(_call("GET", name))


@command.command()
@click.argument("name")
@_profile_options
def add(**options: Any) -> None:
    """Make a mate and its chat."""
    _save("POST", None, **options)


@command.command()
@click.argument("name")
@_profile_options
def edit(name: str, **options: Any) -> None:
    """Change a mate's profile."""
    _save("PATCH", name, **options)


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Delete a mate. Its chat is closed, and keeps its transcript."""
    _call("DELETE", name)
