"""`kirocrew chats`: list the chats."""

import click

from kirocrew.cli import connection, output


@click.command("chats")
@click.option("--closed", is_flag=True, help="List the closed chats instead.")
@output.json_option
def command(closed: bool, as_json: bool) -> None:
    """List the chats, the most recently active first."""
    chats = connection.call("GET", "/api/chat/closed" if closed else "/api/chat/slots", even_if_stopped=True)
    if as_json:
        output.print_json(chats)
        return
    output.print_table(
        ["chat", "state", "agent", "rows", "active", "title"],
        (
            [
                c["key"],
                c["state"].replace("_", " "),
                c["agent"],
                c["messages"],
                output.local_time(c["last_ts"]),
                c["title"],
            ]
            for c in chats
        ),
        "No closed chats." if closed else "No chats yet. Start one with `kirocrew chat`.",
    )
