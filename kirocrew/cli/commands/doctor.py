"""`kirocrew doctor`: look for what is wrong, and say how to put each thing right."""

import shutil
import sys
from collections.abc import Iterator
from typing import Literal, NamedTuple

import click

from kirocrew import __version__, config
from kirocrew.agents import catalog, model_key
from kirocrew.agents.failure_kinds import Failure
from kirocrew.agents.process import program_of
from kirocrew.cli import connection, output, service_managers
from kirocrew.errors import ApiError
from kirocrew.home import Home
from kirocrew.settings import Settings
from kirocrew.store import files

LOW_DISK_BYTES = 200_000_000
_COLOURS = {"ok": "green", "note": "yellow", "problem": "red"}


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    subject: str
    text: str
    remedy: str = ""


@click.command("doctor")
@output.json_option
def command(as_json: bool) -> None:
    """Check the data folder, settings, store, agent, gateway and channels. Exits with 1 if there is a problem."""
    home = Home.from_environment()
    findings = [*_folder(home), *_settings(home), *_store(home), *_gateway(home)]
    if as_json:
        output.print_json([finding._asdict() for finding in findings])
    else:
        for level, subject, text, remedy in findings:
            click.echo(f"{click.style(f'{level:8}', fg=_COLOURS[level])}{subject}: {output.inert(text)}")
            if remedy:
                click.echo(f"{'':8}→ {output.inert(remedy)}")
    sys.exit(int(any(finding.level == "problem" for finding in findings)))


def _folder(home: Home) -> Iterator[Finding]:
    if not home.path.exists():
        yield Finding("note", "data folder", f"{home.path} does not exist yet.", "Run `kirocrew setup`.")
    elif home.path.stat().st_mode & 0o077:
        yield Finding("problem", "data folder", "Other users can open it.", f"Run `chmod 700 {home.path}`.")
    elif (free := shutil.disk_usage(home.path).free) < LOW_DISK_BYTES:
        yield Finding("problem", "data folder", f"Only {free // 10**6} MB are free.", "Free some space on its disk.")
    else:
        yield Finding("ok", "data folder", str(home.path))


def _settings(home: Home) -> Iterator[Finding]:
    try:
        settings = config.load(home.config)
    except ApiError as error:
        yield Finding("problem", "settings", error.detail, "Correct it with `kirocrew config edit`.")
        return
    yield Finding("ok", "settings", "They have no mistake.")
    yield _agent(home, settings)
    if not settings.dashboard.resume_interrupted_turns:
        remedy = "To turn it on, run `kirocrew config set dashboard.resume_interrupted_turns true`."
        yield Finding("note", "automatic resume", "It is off, so a cut turn waits for you.", remedy)
    if settings.agent.dangerously_skip_permissions:
        remedy = "Run `kirocrew config unset agent.dangerously_skip_permissions`."
        yield Finding("note", "approvals", "Every tool call is approved without asking.", remedy)


def _agent(home: Home, settings: Settings) -> Finding:
    name, model = catalog.default(settings), settings.model
    try:
        spec = catalog.spec(name, settings, home, home.agents)
    except Failure as failure:
        return Finding("problem", "agent", str(failure), "Choose one with `kirocrew setup`.")
    if program_of(spec) is None:
        remedy = "Install it, or choose another agent with `kirocrew setup`."
        return Finding("problem", "agent", f"The command `{spec.command[0]}` of {name} was not found.", remedy)
    if name != catalog.BUILTIN:
        return Finding("ok", "agent", name)
    if not model.name:
        return Finding("problem", "agent", "The built-in agent has no model.", "Run `kirocrew setup`.")
    if not model.base_url and not model_key.find(home, model):
        return Finding("problem", "agent", f"There is no key for {model.provider}.", "Run `kirocrew setup`.")
    return Finding("ok", "agent", f"{name}, with {model.name}")


def _store(home: Home) -> Iterator[Finding]:
    if not home.store.exists():
        return
    try:
        files.check_file(home.store)
    except ApiError as error:
        yield Finding("problem", "store", error.detail, error.code.message)
    else:
        yield Finding("ok", "store", f"{home.store.stat().st_size / 10**6:,.1f} MB, and every page is sound.")


def _gateway(home: Home) -> Iterator[Finding]:
    if not service_managers.for_this_machine().file.exists():
        text = "None is installed, so nothing starts the gateway after a crash or a reboot."
        yield Finding("note", "service", text, "Run `kirocrew service install`.")
    gateway = connection.running(home)
    if gateway is None:
        yield Finding("problem", "gateway", "It is not running.", "Run `kirocrew gateway`.")
        return
    if (version := gateway.call("GET", "/api/status")["version"]) != __version__:
        yield Finding("note", "gateway", f"{version} runs, but {__version__} is installed.", "Run `kirocrew restart`.")
    else:
        yield Finding("ok", "gateway", f"It answers on port {gateway.port}.")
    for channel in gateway.call("GET", "/api/channels"):
        if channel["enabled"]:
            down, remedy = channel["state"] in ("reconnecting", "failed"), channel["detail"].replace("\n", " ")
            text = f"Its state is {channel['state']}."
            yield Finding("problem" if down else "note" if remedy else "ok", channel["platform"], text, remedy)
