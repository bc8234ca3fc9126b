"""`kirocrew service`: have the system start the gateway, and start it again when it ends."""

import os

import click

from kirocrew import config
from kirocrew.agents import model_key
from kirocrew.cli import connection, service_managers
from kirocrew.home import Home


@click.group("service")
def command() -> None:
    """Keep the gateway running, as a systemd user unit or a launchd agent."""


@command.command()
@click.option("--print", "only_print", is_flag=True, help="Print the unit or the property list, and install nothing.")
def install(only_print: bool) -> None:
    """Install and start the service, with this shell's PATH, data folder and port."""
    home, manager = Home.from_environment(), service_managers.for_this_machine()
    environment = {name: os.environ[name] for name in ("PATH", "KIROCREW_PORT", "LANG", "TZ") if name in os.environ}
    environment["KIROCREW_HOME"] = str(home.path)
    if only_print:
        click.echo(manager.definition(environment), nl=False)
        return
    variable = config.load(home.config).model.key_env
    if variable and not model_key.load(home).key:
        raise click.ClickException(
            f"The service would not have this shell's {variable}. Save the key with `kirocrew setup`, then try again."
        )
    before = connection.running(home)
    if before and not manager.file.exists():
        raise click.ClickException("A gateway is running by hand. End it with Ctrl-C, then try again.")
    service_managers.install(manager, environment)
    version = connection.wait_for_new(home, before).call("GET", "/api/status")["version"]
    click.echo(f"Installed {manager.file}. KiroCrew {version} is running; `kirocrew token` prints a sign-in link.")


@command.command()
def uninstall() -> None:
    """Stop and remove the service. Your data stays."""
    manager = service_managers.for_this_machine()
    if not manager.file.exists():
        click.echo("No service is installed.")
        return
    manager.stop()
    manager.file.unlink()
    click.echo(f"Removed {manager.file}.")
