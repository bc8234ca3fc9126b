"""What commands print: tables for people, JSON for scripts."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from click._termui_impl import ProgressBar

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Text from a model or an app, without the control characters that would give it the terminal."""
    return _CONTROLS.sub("", text)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> None:
    cells = [[" ".join(inert("" if cell is None else str(cell)).split()) for cell in row] for row in rows]
    if not cells:
        click.echo(if_empty)
        return
    lines = [[heading.upper() for heading in headings], *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    click.echo("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def local_time(when: str | float | None) -> str:
    """An ISO 8601 time, or epoch seconds, by this machine's clock."""
    if when is None:
        return ""
    moment = datetime.fromisoformat(when) if isinstance(when, str) else datetime.fromtimestamp(when, UTC)
    return moment.astimezone().strftime("%Y-%m-%d %H:%M")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def progress(label: str, length: int) -> "ProgressBar[int]":
    """A bar on standard error, drawn only for a terminal."""
    return click.progressbar(length=length, label=label, file=sys.stderr, hidden=not sys.stderr.isatty())
