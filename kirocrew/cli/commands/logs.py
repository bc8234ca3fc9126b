"""`kirocrew logs`: the gateway's log."""

import contextlib
import time
from collections import deque

import click

from kirocrew.cli.output import inert
from kirocrew.home import Home

POLL_SECONDS = 0.2


@click.command("logs")
@click.option("-n", "--lines", type=click.IntRange(0), default=100, show_default=True, help="How many lines to show.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing new lines until interrupted.")
def command(lines: int, follow: bool) -> None:
    """Show the end of the gateway's log."""
    file, position, tail = Home.from_environment().log, 0, lines
    if not follow and not file.exists():
        click.echo("Nothing has been logged yet.", err=True)
    while True:
        with contextlib.suppress(FileNotFoundError), file.open("rb") as stream:
            stream.seek(position if position <= file.stat().st_size else 0)  # A shorter file has been rotated.
            for line in deque(stream, tail) if tail >= 0 else stream:
                click.echo(inert(line.decode(errors="replace")), nl=False)
            position = stream.tell()
        if not follow:
            return
        tail = -1
        time.sleep(POLL_SECONDS)
