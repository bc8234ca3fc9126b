"""`kirocrew restore`: bring a backup back."""

import time
from pathlib import Path

import click

from kirocrew.archive.restore import restore
from kirocrew.cli.output import inert
from kirocrew.home import Home


@click.command("restore")
@click.argument("backup", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(backup: Path) -> None:
    """Replace the store and config.toml with a backup's. Stop the gateway first.

    The backup is checked before anything changes, and what it replaces is kept. Chats that were working when it was
    made come back stopped, and whatever was stopped, paused or revoked since stays so.
    """
    kept, changes = restore(Home.from_environment(), backup, time.strftime("%Y%m%d-%H%M%S"))
    click.echo(f"Restored. What it replaced is in {kept}.")
    for change in changes:
        click.echo(inert(change))
