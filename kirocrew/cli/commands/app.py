"""`kirocrew app`: add, list and shut out apps."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from kirocrew.cli import connection, output


@click.group("app")
def command() -> None:
    """Let programs use the gateway, each with only the permissions that it declares.

    These commands work whether or not the gateway is running.
    """


@command.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@click.option("--yes", "-y", is_flag=True, help="Grant wider permissions without asking.")
@output.json_option
def add(folder: Path, yes: bool, as_json: bool) -> None:
    """Register DIR/app.json, or update the app of that name.

    It shows the permissions that it grants, and where the app finds its secret. An update that asks for more than the
    app had needs your consent.
    """
    file = folder / "app.json" if folder.is_dir() else folder
    try:
        manifest = file.read_bytes()
    except OSError as error:
        raise click.FileError(str(file), error.strerror) from error
    try:
        app = _call("POST", f"/api/apps?consent={yes}", manifest)
    except connection.Refused as refusal:
        if refusal.code != "consent_required":
            raise click.ClickException(output.inert(f"{file}: {refusal.message}")) from refusal
        click.echo(output.inert(refusal.message), err=True)
        if not sys.stdin.isatty():
            raise click.ClickException("Nothing changed. To grant it, run this again with --yes.") from refusal
        click.confirm("Grant it?", abort=True, err=True)
        app = _call("POST", "/api/apps?consent=true", manifest)
    if as_json:
        output.print_json(app)
        return
    lines = [f"Added {app['name']} {app['version']}".strip() + ". It may:", *(f"  - {each}" for each in _grants(app))]
    lines += [] if app["enabled"] else [f"It is still disabled: `kirocrew app enable {app['name']}` lets it in."]
    click.echo("\n".join(output.inert(line).replace("\n", " ") for line in lines))
    click.echo(f"Its secret is in {app['secret_file']}")


@command.command("list")
@output.json_option
def list_(as_json: bool) -> None:
    """Show each app's permissions and last use."""
    apps = _call("GET", "/api/apps")
    if as_json:
        output.print_json(apps)
        return
    rows = [
        (
            app["name"],
            app["version"],
            "enabled" if app["enabled"] else "disabled",
            output.local_time(app["used_at"]) or "never",
            " ".join([*app["permissions"]["api"], *_switches(app)]),
        )
        for app in apps
    ]
    output.print_table(("name", "version", "state", "last use", "permissions"), rows, "No apps yet.")


@command.command()
@click.argument("name")
def disable(name: str) -> None:
    """Shut an app out at once, and stop its working chats and its jobs."""
    _call("POST", f"{_path(name)}/disable")
    click.echo(f"Disabled {name}.")


@command.command()
@click.argument("name")
def enable(name: str) -> None:
    """Let a disabled app in again."""
    _call("POST", f"{_path(name)}/enable")
    click.echo(f"Enabled {name}.")


@command.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove an app with its secret, config and jobs. You keep its chats."""
    _call("DELETE", _path(name))
    click.echo(f"Removed {name}. Its chats are now yours alone.")


@command.command()
@click.argument("name")
def rotate(name: str) -> None:
    """Replace an app's secret, and revoke its tokens."""
    click.echo(f"The new secret is in {_call('POST', f'{_path(name)}/rotate')['secret_file']}")


def _call(method: str, path: str, body: bytes | None = None) -> Any:
    return connection.call(method, path, body, even_if_stopped=True)


def _path(name: str) -> str:
    return f"/api/apps/{connection.quoted(name)}"


def _switches(app: dict[str, Any]) -> list[str]:
    return [name for name, granted in app["permissions"].items() if granted is True and name != "events"]


def _grants(app: dict[str, Any]) -> list[str]:
    from kirocrew.apps import Permissions, grants

    return [str(grant) for grant in grants.of(msgspec.convert(app["permissions"], Permissions), app["crons"])]
