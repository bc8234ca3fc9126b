"""`kirocrew stop`: stop a chat."""

import click

from kirocrew.cli import connection


@click.command("stop")
@click.argument("chat")
@click.option("--force", is_flag=True, help="End the agent without asking it to yield first.")
def command(chat: str, force: bool) -> None:
    """Stop a chat. Nothing starts it again until you send or resume.

    It works while the gateway is stopped, and then keeps the next start from resuming the chat.
    """
    connection.call("POST", f"{connection.slot_path(chat)}/stop?force={int(force)}", even_if_stopped=True)
    click.echo(f"Stopped {chat}.")
