"""`kirocrew gateway`: run the gateway in the foreground."""

import json
import os
import sys
from typing import TYPE_CHECKING

import click

from kirocrew.home import Home

if TYPE_CHECKING:
    from kirocrew.gateway import Gateway

DEFAULT_PORT = 5476


@click.command("gateway")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORT,
    envvar="KIROCREW_PORT",
    show_default=True,
    show_envvar=True,
    help="The port on 127.0.0.1. 0 picks a free one.",
)
@click.option("--no-open", is_flag=True, help="Do not open the dashboard in a browser.")
def command(port: int, no_open: bool) -> None:
    """Run the gateway, and print a sign-in link."""
    import uvloop

    from kirocrew import log, tls

    tls.import_aiohttp()
    from kirocrew.dashboard import server

    home = Home.from_environment()
    log.start(home.log)

    def announce(gateway: "Gateway", link: str) -> None:
        click.echo(f"KIROCREW_READY:{json.dumps({'port': gateway.port, 'pid': os.getpid()})}\n{link}")
        # With no display, a text browser would take over the terminal and use up the link.
        if not no_open and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            gateway.tasks.start(_open_browser(link))

    gateway = uvloop.run(server.serve(home, port, announce))
    if gateway.restart_wanted:
        os.execv(
            sys.executable,
            [sys.executable, "-P", "-m", "kirocrew", "gateway", "--port", str(gateway.port), "--no-open"],
        )


async def _open_browser(link: str) -> None:
    import asyncio
    import webbrowser

    await asyncio.to_thread(webbrowser.open, link)
