"""`kirocrew channel`: Slack and Discord."""

import sys
import time
from typing import Any

import click

from kirocrew.channels.catalog import PLATFORMS
from kirocrew.channels.slack import manifest
from kirocrew.cli import connection, output
from kirocrew.home import Home

POLL_SECONDS = 0.25

_STEPS = {
    "slack": f"""\
1. Create the app from this link, which holds its manifest:

{manifest.CREATE_URL}

2. Under Install App, install it and copy the Bot User OAuth Token (xoxb-…).
3. Under Basic Information, generate an App-Level Token (xapp-…) with the scope connections:write.
""",
    "discord": """\
1. Create an application at https://discord.com/developers/applications.
2. On its Bot page, turn on Message Content Intent, then reset the token and copy it.
""",
}

platform_argument = click.argument("platform", type=click.Choice(list(PLATFORMS), case_sensitive=False))
wait_option = click.option("--wait/--no-wait", default=True, help="Wait until somebody has sent the pairing code.")


@click.group("channel")
def command() -> None:
    """Talk to your chats from Slack or Discord."""


@command.command()
@platform_argument
@wait_option
def add(platform: str, wait: bool) -> None:
    """Set a platform up, or replace its tokens.

    The tokens are asked for or, from a pipe, read one to a line: the bot token first.
    """
    click.echo(_STEPS[platform])
    tokens = {token: _read_secret(token.replace("_", " ").capitalize()) for token in PLATFORMS[platform].tokens}
    with connection.connect(even_if_stopped=True) as gateway:
        bot = gateway.call("PUT", f"/api/channels/{platform}", tokens)
        paired = _status(gateway, platform)["allowed_users"]
    click.echo(f"The tokens work. The bot is {output.inert(bot['name'])}.")
    if bot["invite_url"]:
        click.echo(f"Invite it to a server of yours, so that you can write to it:\n\n{bot['invite_url']}\n")
    if not paired:
        _pair(platform, wait)


@command.command()
@platform_argument
@wait_option
def pair(platform: str, wait: bool) -> None:
    """Allow one more person, who sends the bot a code. They can then do all that you can in a chat."""
    _pair(platform, wait)


@command.command("list")
@output.json_option
def list_(as_json: bool) -> None:
    """Show each platform's state."""
    found = connection.call("GET", "/api/channels", even_if_stopped=True)
    if as_json:
        output.print_json(found)
        return
    rows = [(s["platform"], s["state"], " ".join(s["allowed_users"]), len(s["chats"]), s["detail"]) for s in found]
    output.print_table(("platform", "state", "allowed", "chats", "detail"), rows, "")


@command.command()
@platform_argument
def remove(platform: str) -> None:
    """Disconnect a platform, and forget its tokens and allowlist. Its chats stay in the dashboard."""
    connection.call("DELETE", f"/api/channels/{platform}", even_if_stopped=True)
    click.echo(f"{PLATFORMS[platform].title} is removed.")


@command.command()
@click.argument("chat")
@platform_argument
@click.option("--in", "place", metavar="CHANNEL", help="A channel's name or id. Without it, your direct messages.")
def link(chat: str, platform: str, place: str | None) -> None:
    """Link a chat to a new thread, which gets a recap."""
    with connection.connect() as gateway:
        body = {"platform": platform, "place": place and _place_id(gateway, platform, place)}
        gateway.call("PUT", f"/api/channels/links/{connection.quoted(chat)}", body)
    click.echo(f"{chat} is linked to {PLATFORMS[platform].title}.")


@command.command()
@click.argument("chat")
def unlink(chat: str) -> None:
    """End a chat's link to its thread."""
    connection.call("DELETE", f"/api/channels/links/{connection.quoted(chat)}", even_if_stopped=True)
    click.echo(f"{chat} is not linked to a thread.")


@command.command("manifest")
def print_manifest() -> None:
    """Print the Slack app's manifest."""
    output.print_json(manifest.MANIFEST)


def _read_secret(label: str) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(label, hide_input=True))
    return next((line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer if line.strip()), "")


def _status(gateway: connection.Connection, platform: str) -> Any:
    return next(each for each in gateway.call("GET", "/api/channels") if each["platform"] == platform)


def _place_id(gateway: connection.Connection, platform: str, wanted: str) -> str:
    places = gateway.call("GET", f"/api/channels/{platform}/places")
    name = f"#{wanted.removeprefix('#').lower()}"
    found = [each["id"] for each in places if wanted == each["id"] or name == each["name"].split()[0].lower()]
    if len(found) != 1:
        known = ", ".join(f"{output.inert(each['name'])} ({each['id']})" for each in places) or "none"
        raise click.BadParameter(f"{wanted} does not name one of the bot's channels: {known}", param_hint="--in")
    return str(found[0])


def _pair(platform: str, wait: bool) -> None:
    with connection.connect(even_if_stopped=True) as gateway:
        before = _status(gateway, platform)["allowed_users"]
        code = gateway.call("POST", f"/api/channels/{platform}/pairing")
    click.echo(f"Within {code['minutes']} minutes, send the bot this direct message:\n\n    {code['message']}\n")
    running = connection.running(Home.from_environment())
    if running is None:
        click.echo("Start `kirocrew gateway` first, so that the bot is there to read it.")
    elif wait:
        deadline = time.monotonic() + code["minutes"] * 60
        while _status(running, platform)["allowed_users"] == before:
            if time.monotonic() > deadline:
                raise click.ClickException(f"Nobody sent the code. `kirocrew channel pair {platform}` gives a new one.")
            time.sleep(POLL_SECONDS)
        click.echo("Paired.")
