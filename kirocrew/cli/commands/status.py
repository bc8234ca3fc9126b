"""`kirocrew status`: whether the gateway runs, and what needs you."""

from collections import Counter
from datetime import timedelta

import click

from kirocrew.cli import connection, output


@click.command("status")
@output.json_option
def command(as_json: bool) -> None:
    """Say whether the gateway runs, and what its chats are doing. Exits with 1 if it does not run."""
    with connection.connect() as gateway:
        status = gateway.call("GET", "/api/status") | {"port": gateway.port}
        states = Counter(chat["state"] for chat in gateway.call("GET", "/api/chat/slots"))
        unread = gateway.call("GET", "/api/notifications")["unread"]
    if as_json:
        output.print_json(status | {"states": states, "unread": unread})
        return
    uptime = timedelta(seconds=round(status["uptime"]))
    click.echo(f"KiroCrew {status['version']} at http://127.0.0.1:{status['port']}, pid {status['pid']}, up {uptime}")
    click.echo("Chats: " + (", ".join(f"{n} {state.replace('_', ' ')}" for state, n in states.most_common()) or "none"))
    click.echo(f"Cron jobs: {status['cron_jobs']}. Sub-agents: {status['subagents']}. Unread notifications: {unread}.")
