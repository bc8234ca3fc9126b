"""`kirocrew token`: a sign-in link, or a token for scripts."""

import click

from kirocrew.cli import connection


@click.command("token")
@click.option("--api", is_flag=True, help="Print an owner's token for scripts. Revoke it in Settings.")
@click.option("--note", "chat", metavar="CHAT", help="Print a curl line whose token can only leave notes in that chat.")
@click.option("--label", help="The token's name in Settings and in the audit log.")
def command(api: bool, chat: str | None, label: str | None) -> None:
    """Print a sign-in link that works once, or a token for scripts."""
    if chat is not None:
        if api:
            raise click.UsageError("Choose --api or --note.")
        click.echo(connection.call("POST", f"{connection.slot_path(chat)}/note-token", {"label": label})["curl"])
        return
    token = connection.call(
        "POST", "/api/tokens", {"kind": "api" if api else "link", "label": label}, even_if_stopped=api
    )
    click.echo(token["token" if api else "url"])
