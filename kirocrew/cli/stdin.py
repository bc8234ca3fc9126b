"""Text that a command takes as an argument or from standard input."""

import sys

import click


def text_or_stdin(argument: str | None) -> str:
    if argument not in (None, "-"):
        return argument or ""
    if sys.stdin is None:
        raise click.UsageError("Standard input is closed. Give the text as an argument.")
    try:
        with click.open_file("-", encoding="utf-8-sig") as stream:
            if sys.stdin.isatty():
                click.echo("Type the text, then press Ctrl-D.", err=True)
            return str(stream.read()).rstrip("\n")
    except UnicodeError as error:
        raise click.ClickException(f"Standard input is not UTF-8 text: {error}") from error
