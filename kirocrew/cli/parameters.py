"""Options that several commands share."""

import os
from collections.abc import Callable

import click

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


def together(*options: Decorator) -> Decorator:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def folder_option(help: str) -> Decorator:
    """The gateway has another working directory, so it gets a full path. An empty one stays empty."""

    def in_full(context: click.Context, option: click.Parameter, path: str | None) -> str | None:
        return path and os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 - Path raises on an unknown user

    return click.option("--folder", metavar="PATH", callback=in_full, help=help)


def mode_option(help: str) -> Decorator:
    return click.option("--mode", type=click.Choice(["normal", "trust_reads", "trust"]), help=help)
