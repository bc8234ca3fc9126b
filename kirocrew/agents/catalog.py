"""The agents on offer: the built-in one, those in config.toml, and known ones that are found on PATH."""

import os
import re
import shutil
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from kirocrew.agents import model_key
from kirocrew.agents.builtin import launch
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.agents.known import ASKS_FIRST, KNOWN, Asks, Known, recognise
from kirocrew.errors import N_
from kirocrew.home import Home
from kirocrew.settings import AgentCommand, Settings

BUILTIN = "builtin"

_CUSTOM = N_("KiroCrew does not know this command, so it cannot tell whether it asks before it acts.")
_SECRET_NAME = r"(?i)(KEY|TOKEN|SECRET|PASSWORD)$"


class Offer(Struct, frozen=True):
    """`asks` says whether "Ask every time" is true of the agent. `reason` is a message to translate."""

    name: str
    default: bool
    asks: Asks
    reason: str


class AgentSpec(Struct, frozen=True):
    """All that it takes to start an agent. `env` is its whole environment."""

    name: str
    command: list[str]
    env: dict[str, str]
    remote_folder: str = ""
    known: Known | None = None


def default(settings: Settings) -> str:
    return settings.agent.default or next(iter(settings.agents), BUILTIN)


def offered(settings: Settings) -> list[str]:
    on_path = [name for name, known in KNOWN.items() if shutil.which(known.command[0])]
    return list(dict.fromkeys([*settings.agents, BUILTIN, *on_path]))


def offer(name: str, settings: Settings) -> Offer:
    configured = _command(name, settings)
    if configured and (known := recognise(configured.command)):
        asks, reason = known.asks, known.reason
    else:
        asks, reason = (Asks.YES, ASKS_FIRST) if name == BUILTIN and not configured else (Asks.UNKNOWN, _CUSTOM)
    return Offer(name, name == default(settings), asks, reason)


def offers(settings: Settings) -> list[Offer]:
    return [offer(name, settings) for name in offered(settings)]


def environment(settings: Settings, known: Known | None = None) -> dict[str, str]:
    """The gateway's own without its secrets. The model's key stays only for a known agent that looks for it there."""
    hidden = "" if known and re.fullmatch(known.keys, settings.model.key_env) else settings.model.key_env
    return {key: value for key, value in os.environ.items() if not key.startswith("KIROCREW_") and key != hidden}


def spec(
    name: str, settings: Settings, home: Home, state: Path, key: str | None = None, folder: Path | None = None
) -> AgentSpec:
    """`state` is a folder for what the built-in agent keeps of one chat, and `key` one to try in place of its own."""
    configured = _command(name, settings)
    known = recognise(configured.command) if configured else None
    env = environment(settings, known)
    if configured:
        env |= configured.env
        env |= known.environment(env, folder) if known else {}
        return AgentSpec(name, configured.command, env, configured.folder, known)
    if name == BUILTIN:
        key = model_key.find(home, settings.model) if key is None else key
        told = msgspec.json.encode(launch.Launch(settings.model, key, str(state), str(home.path))).decode()
        return AgentSpec(name, [sys.executable, "-P", "-m", "kirocrew.agents.builtin"], env | {launch.VARIABLE: told})
    raise Failure(
        FailureKind.START, f"No agent is named `{name}`. Choose another, or add [agents.{name}] to config.toml."
    )


def configured_keys(settings: Settings, home: Home) -> list[str]:
    """The keys that the settings name, in whatever format. They are redacted from all that any agent sends."""
    given = [item for agent in settings.agents.values() for item in agent.env.items()]
    keys = [model_key.load(home).key, os.environ.get(settings.model.key_env)]
    return [key for key in keys if key] + [value for name, value in given if re.search(_SECRET_NAME, name)]


def _command(name: str, settings: Settings) -> AgentCommand | None:
    return settings.agents.get(name) or (AgentCommand(KNOWN[name].command) if name in KNOWN else None)
