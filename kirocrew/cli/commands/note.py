"""`kirocrew note`: leave a note in a chat."""

import click

from kirocrew.cli import connection, output
from kirocrew.cli.stdin import text_or_stdin


@click.command("note")
@click.argument("chat")
@click.argument("text", required=False)
@click.option("--source", help="Who the note is from, as the person and the agent see it.")
@click.option("--max-age", type=float, metavar="SECONDS", help="How long the agent may still be told.  [default: 24 h]")
@output.json_option
def command(chat: str, text: str | None, source: str | None, max_age: float | None, as_json: bool) -> None:
    """Leave a note that the person sees and the agent gets with its next turn.

    With no TEXT it reads standard input. It works while the gateway is stopped, and prints nothing when all is well.

    \b
        make test 2>&1 | tail | kirocrew note release --source ci
    """
    note = {"content": text_or_stdin(text), "source": source} | ({} if max_age is None else {"maxAge": max_age})
    answer = connection.call("POST", f"{connection.slot_path(chat)}/note", note, even_if_stopped=True)
    if as_json:
        output.print_json(answer)
    elif answer["contextSkipped"]:
        click.echo("The note is in the chat, but too many wait for the agent: it must use recall to read it.", err=True)
