"""`kirocrew config`: read and change settings."""

import contextlib
import json
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from kirocrew import config
from kirocrew.cli import connection, output
from kirocrew.errors import ApiError, Code
from kirocrew.home import Home, write_private


@click.group("config")
def command() -> None:
    """Read and change the settings in config.toml. A change takes effect at once."""


@command.command()
@click.argument("key", default="")
@output.json_option
def get(key: str, as_json: bool) -> None:
    """Print one setting, such as agent.max_running, a section, or all."""
    _print(key, connection.call("GET", "/api/config", even_if_stopped=True), as_json)


@command.command("set", context_settings={"ignore_unknown_options": True})
@click.argument("key")
@click.argument("value")
def set_(key: str, value: str) -> None:
    """Change a setting. VALUE is text, or for other types as TOML writes them: true, 5, '["opencode", "acp"]'."""
    parsed: object = value
    if not config.holds_text(key):
        with contextlib.suppress(tomllib.TOMLDecodeError, TypeError):  # The gateway says what was wrong with the text.
            spelled = value.lower() if value.lower() in ("true", "false") else value
            parsed = json.loads(json.dumps(tomllib.loads(f"value = {spelled}")["value"]))
    _print(key, connection.call("PATCH", "/api/config", {key: parsed}, even_if_stopped=True), as_json=False)


@command.command()
@click.argument("key")
def unset(key: str) -> None:
    """Give a setting its default again, or remove an agent."""
    connection.call("PATCH", "/api/config", {key: None}, even_if_stopped=True)


@command.command()
def edit() -> None:
    """Edit a copy of config.toml in your editor. It replaces the file only once it has no mistake."""
    home = Home.from_environment()
    home.create()
    # Named for what it was copied from, so that an old edit is never taken up over newer settings.
    original = _contents(home.config)
    draft = home.config.with_suffix(f".{zlib.crc32(original):08x}.draft.toml")
    if not draft.exists():
        draft.touch(0o600)
        draft.write_bytes(original)
    click.edit(filename=str(draft))
    try:
        config.load(draft)
    except ApiError as error:
        raise click.ClickException(
            f"{error.detail}\nNothing changed. Run this again to go on with your edit."
        ) from error
    if _contents(home.config) != original:
        raise click.ClickException(f"config.toml was changed meanwhile, and stays so. Your edit is in {draft}.")
    write_private(home.config, draft.read_bytes().decode())
    draft.unlink()
    if gateway := connection.running(home):
        gateway.call("PATCH", "/api/config", {})


def _contents(file: Path) -> bytes:
    return file.read_bytes() if file.exists() else b""


def _print(key: str, value: Any, as_json: bool) -> None:
    for name in filter(None, key.split(".")):
        if not isinstance(value, dict) or name not in value:
            raise ApiError(Code.INVALID_SETTING, f"{key} is not a setting; `kirocrew config get` lists them")
        value = value[name]
    if as_json:
        output.print_json(value)
    elif isinstance(value, dict):
        click.echo("\n".join(_lines(key, value)))
    else:
        click.echo(value if isinstance(value, str) else json.dumps(value))


def _lines(key: str, value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _lines(f"{key}.{name}".lstrip("."), each)
    else:
        yield f"{key} = {json.dumps(value, ensure_ascii=False)}"
