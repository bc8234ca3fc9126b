"""`kirocrew token`: a sign-in link, or a token for scripts."""

import click

from kirocrew.cli import connection


@click.command("token")
@click.option("--api", is_flag=True, help="Print an owner's token for scripts. Revoke it in Settings.")
@click.option("--label", default="api", help="The token's name in Settings and in the audit log.")
def command(api: bool, label: str) -> None:
    """Print a sign-in link that works once, or a token for scripts."""
    with connection.connect(even_if_stopped=api) as gateway:
        token = gateway.call("POST", "/api/tokens", {"kind": "api" if api else "link", "label": label})
    click.echo(token["token" if api else "url"])
