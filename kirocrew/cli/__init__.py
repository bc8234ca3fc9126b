"""The `kirocrew` command. Each module in `commands` is one command, and is imported only when it is run."""

import importlib
import pkgutil
from typing import Any

import click

from kirocrew import __version__
from kirocrew.cli import commands
from kirocrew.errors import ApiError, Code


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        # A name that Python keeps for itself, such as `import`, has a trailing underscore as a module.
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_") == cmd_name:
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                return command
        return None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ApiError as error:
            raise click.ClickException(f"{error} [{error.code.code}]") from error
        except BrokenPipeError:
            raise  # click ends quietly.
        except OSError as error:
            raise click.ClickException(f"{error} [{Code.FILE_UNUSABLE.code}]") from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="kirocrew")
def main() -> None:
    """Keeps AI-agent chats working while you are away.

    The data folder is KIROCREW_HOME, or ~/.kirocrew.
    """
