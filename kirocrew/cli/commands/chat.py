"""`kirocrew chat`: talk to an agent in the terminal."""

import contextlib
import http.client
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

import click

from kirocrew.cli import connection, output
from kirocrew.cli.parameters import folder_option
from kirocrew.cli.stdin import text_or_stdin


@click.command("chat")
@click.argument("message", required=False)
@click.option("-c", "--chat", help="The chat to send to. It is made if there is none.  [default: a new chat]")
@click.option("--agent", help="The chat's agent.")
@folder_option("A new chat's working folder.")
@output.json_option
def command(message: str | None, chat: str | None, agent: str | None, folder: str | None, as_json: bool) -> None:
    """Send a message and stream the reply. Exits with 1 unless the turn completes.

    With no MESSAGE it reads standard input or, in a terminal, holds a conversation. Ctrl-C stops the turn.
    The reply goes to standard output and all else to standard error; --json prints one event a line instead.
    """
    converses = message is None and os.isatty(0)
    completed = True
    with connection.connect() as gateway:
        for text in _typed() if converses else [text_or_stdin(message)]:
            if not chat or folder:
                chat = gateway.call("POST", "/api/chat/slots", {"name": chat, "agent": agent, "folder": folder})["key"]
                folder = None
                _aside(f"Chat {chat}")
            try:
                completed = _turn(gateway, str(chat), {"message": text, "slot": chat, "agent": agent}, as_json)
            except (KeyboardInterrupt, click.Abort):
                gateway.call("POST", f"{connection.slot_path(str(chat))}/stop")
                _aside("\nStopped.")
                completed = False
    sys.exit(0 if completed or converses else 1)


def _typed() -> Iterator[str]:
    import readline  # noqa: F401 - gives the prompt line editing and history

    with contextlib.suppress(EOFError):
        while True:
            if text := input("> ").strip():
                yield text


def _turn(gateway: connection.Connection, chat: str, request: dict[str, object], as_json: bool) -> bool:
    with gateway.open("POST", "/api/chat", request) as response:
        if response.headers.get_content_type() == "application/json":
            queued = response.read().decode()
            if as_json:
                click.echo(queued)
            _aside("The chat is busy, so the message waits in its queue.")
            return True
        row = None
        for frame in _frames(response):
            if as_json:
                click.echo(json.dumps(frame))
            elif frame["type"] != "thought":
                if row is not None and row != frame.get("mid"):
                    click.echo()
                row = frame.get("mid")
                _show(gateway, chat, frame)
            if frame["type"] == "done":
                return bool(frame["ending"] == "completed")
    raise connection.Refused(
        "The gateway went away during the turn. What was said is kept in the chat.", "gateway_unreachable"
    )


def _frames(response: http.client.HTTPResponse) -> Iterator[dict[str, Any]]:
    with contextlib.suppress(OSError, http.client.HTTPException):
        for line in response:
            if line.startswith(b"data: {") and line.endswith(b"\n"):
                yield json.loads(line.removeprefix(b"data: "))


def _show(gateway: connection.Connection, chat: str, frame: dict[str, Any]) -> None:
    match frame["type"]:
        case "chunk":
            click.echo(output.inert(frame["content"]), nl=False)
        case "tool_call":
            _aside(f"· {frame['content']}")
        case "retract":
            _aside("(The agent started that answer again.)")
        case "error":
            _aside(f"{frame['content']} {frame['meta']['advice']}".strip())
        case "permission":
            _ask(gateway, chat, frame["content"], frame["meta"])


def _ask(gateway: connection.Connection, chat: str, title: str, meta: dict[str, Any]) -> None:
    shown = [json.dumps(meta[part], indent=2, ensure_ascii=False) for part in ("input", "diffs") if part in meta]
    click.echo(output.inert("\n".join([f"The agent asks: {title}", *shown])), err=True)
    if not os.isatty(0):
        _aside("Answer it in the dashboard.")
        return
    answer = {"action": "approved" if click.confirm("Allow it?", err=True) else "rejected"}
    try:
        gateway.call("POST", f"{connection.slot_path(chat)}/approve", answer | {"request_id": meta["approval_id"]})
    except connection.Refused as refusal:
        if refusal.code != "approval_not_found":
            raise
        _aside("It had already been answered elsewhere.")


def _aside(text: str) -> None:
    click.secho(output.inert(text), dim=True, err=True)
