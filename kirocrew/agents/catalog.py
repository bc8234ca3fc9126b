"""The agents on offer: the built-in one, those in config.toml, and known ones that are found on PATH."""

import os
import shutil
import sys
from pathlib import Path

import msgspec
from msgspec import Struct

from kirocrew.agents.builtin import launch
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.home import Home
from kirocrew.settings import Settings

BUILTIN = "builtin"
MODEL_KEY = "model_key"
"""The secret that holds the built-in agent's API key."""

KNOWN = {
    "kiro": ["kiro-cli", "acp"],
    "claude": ["claude-agent-acp"],
    "codex": ["codex-acp"],
    "gemini": ["gemini", "--acp"],
    "qwen": ["qwen", "--acp"],
    "opencode": ["opencode", "acp"],
}


class AgentSpec(Struct, frozen=True):
    """All that it takes to start an agent. `env` is its whole environment."""

    name: str
    command: list[str]
    env: dict[str, str]
    remote_folder: str = ""


def default(settings: Settings) -> str:
    return settings.agent.default or next(iter(settings.agents), BUILTIN)


def offered(settings: Settings) -> list[str]:
    on_path = [name for name, command in KNOWN.items() if shutil.which(command[0])]
    return list(dict.fromkeys([*settings.agents, BUILTIN, *on_path]))


def spec(name: str, settings: Settings, home: Home, state: Path) -> AgentSpec:
    """`state` is a folder for what the built-in agent keeps of one chat."""
    hidden = settings.model.key_env
    env = {key: value for key, value in os.environ.items() if not key.startswith("KIROCREW_") and key != hidden}
    if configured := settings.agents.get(name):
        return AgentSpec(name, configured.command, env | configured.env, configured.folder)
    if name in KNOWN:
        return AgentSpec(name, KNOWN[name], env)
    if name == BUILTIN:
        key = home.secret(MODEL_KEY) or os.environ.get(hidden, "")
        told = msgspec.json.encode(launch.Launch(settings.model, key, str(state), str(home.path))).decode()
        return AgentSpec(name, [sys.executable, "-P", "-m", "kirocrew.agents.builtin"], env | {launch.VARIABLE: told})
    raise Failure(
        FailureKind.START, f"No agent is named `{name}`. Choose another, or add [agents.{name}] to config.toml."
    )
