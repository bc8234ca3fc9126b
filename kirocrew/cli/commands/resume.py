"""`kirocrew resume`: continue a chat's last turn."""

import click

from kirocrew.cli import connection


@click.command("resume")
@click.argument("chat")
def command(chat: str) -> None:
    """Continue a chat's last turn, as the Resume button does."""
    connection.call("POST", f"{connection.slot_path(chat)}/continue")
    click.echo(f"Resumed {chat}.")
