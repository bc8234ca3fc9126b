"""`kirocrew backup`: one file with every chat and setting."""

import time
from pathlib import Path

import click

from kirocrew.archive.backup import back_up
from kirocrew.home import Home


@click.command("backup")
@click.argument("place", metavar="[TARGET]", type=click.Path(), default=".")
def command(place: str) -> None:
    """Write a backup to the file TARGET, or into that folder, and print its path.

    The gateway may be running. The backup holds the store and config.toml, but no saved key or channel token.
    """
    target = Path(place)
    if target.is_dir() or place.endswith("/"):
        target /= time.strftime("kirocrew-%Y%m%d-%H%M%S.backup")
    back_up(Home.from_environment(), target)
    click.echo(target.absolute())
