"""`kirocrew backup`: one file with every chat and setting."""

import time
from pathlib import Path

import click

from kirocrew.archive.backup import back_up
from kirocrew.home import Home


@click.command("backup")
@click.argument("target", type=click.Path(path_type=Path), default=".")
def command(target: Path) -> None:
    """Write a backup to the file TARGET, or into that folder, and print its path.

    The gateway may be running. The backup holds the store and config.toml, but no saved key or channel token.
    """
    if target.is_dir():
        target /= time.strftime("kirocrew-%Y%m%d-%H%M%S.backup")
    back_up(Home.from_environment(), target)
    click.echo(target.absolute())
