"""`kirocrew restart`: replace the running gateway with a new process."""

import contextlib
import os
from pathlib import Path

import click

from kirocrew.agents.keeper import MARK
from kirocrew.cli import connection
from kirocrew.home import Home


@click.command("restart")
def command() -> None:
    """Restart the gateway, and wait until the new process answers.

    Running turns are cut, and resume if automatic resume is on. An agent may run this: it ends with its turn, and
    the restart goes through.
    """
    home = _gateway_above() or Home.from_environment()
    old = connection.running(home)
    if old is None:
        raise connection.NotRunning
    old.call("POST", "/api/restart")
    version = connection.wait_for_new(home, old).call("GET", "/api/status")["version"]
    click.echo(f"Restarted. KiroCrew {version} is ready.")


def _gateway_above() -> Home | None:
    """An agent is not told the data folder, and must not restart another gateway than its own."""
    if MARK not in os.environ or "KIROCREW_HOME" in os.environ:
        return None
    import psutil

    for parent in psutil.Process().parents():
        with contextlib.suppress(psutil.Error):
            if folder := parent.environ().get("KIROCREW_HOME"):
                return Home(Path(parent.cwd()) / Path(folder).expanduser())
    return None
