"""The agents that we know by name: how each is started, and what makes it ask before it acts."""

import enum
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from kirocrew.agents import opencode
from kirocrew.agents.speech import Restarts
from kirocrew.errors import N_

Env = dict[str, str]


class Asks(enum.StrEnum):
    """Whether "Ask every time" is true of an agent."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Known(Struct, frozen=True):
    command: list[str]
    packages: tuple[str, ...]
    """Other words by which a configured command names it."""
    asks: Asks
    reason: str
    keys: str = ""
    """A pattern for the variables in which it looks for a provider's key."""
    mode: str = ""
    """The session mode in which it asks."""
    session_meta: dict[str, Any] | None = None
    environment: Callable[[Env, Path | None], Env] = lambda *_: {}
    """What to add to the environment that it would have had, in that working folder."""
    restarts: Restarts = Restarts.ANNOUNCED


def _qwen_environment(env: Env, _: Path | None) -> Env:
    # The lowest layer of its settings, whose lists add to the user's. A rule that asks beats one that allows.
    variable = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
    folders = "/etc/qwen-code", "/Library/Application Support/QwenCode"
    taken = variable in env or any(Path(folder, "system-defaults.json").exists() for folder in folders)
    return {} if taken else {variable: str(Path(__file__).with_name("qwen_defaults.json"))}


ASKS_FIRST = N_("It asks before it runs a command or changes a file.")

# In Claude's settings a rule that asks beats one that allows, and one that denies beats both.
_CLAUDE_ASKS = {"permissions": {"ask": ["Bash", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch"]}}

KNOWN = {
    "kiro": Known(
        ["kiro-cli", "acp"],
        (),
        Asks.UNKNOWN,
        N_("Its own permission rules decide when it asks, and KiroCrew cannot set them."),
        keys="KIRO_API_KEY",
    ),
    "claude": Known(
        ["claude-agent-acp"],
        ("claude-code-acp",),
        Asks.YES,
        ASKS_FIRST,
        keys="ANTHROPIC_(API_KEY|AUTH_TOKEN)",
        mode="default",
        restarts=Restarts.AS_NEW_MESSAGE,
        session_meta={"claudeCode": {"options": {"settings": _CLAUDE_ASKS, "allowDangerouslySkipPermissions": False}}},
    ),
    "codex": Known(
        ["codex-acp"],
        (),
        Asks.NO,
        N_("It runs commands in a read-only sandbox without asking. It asks before it changes a file or goes online."),
        keys="(OPENAI|CODEX)_API_KEY",
        mode="read-only",
    ),
    "gemini": Known(
        ["gemini", "--acp"],
        ("gemini-cli",),
        Asks.NO,
        N_("It runs commands that it takes for harmless, such as ls and cat, without asking. It asks before others."),
        keys="(GEMINI|GOOGLE)_API_KEY",
        mode="default",
    ),
    "qwen": Known(
        ["qwen", "--acp"],
        ("qwen-code",),
        Asks.YES,
        ASKS_FIRST,
        keys="(OPENAI|DASHSCOPE|ANTHROPIC|GEMINI|OPENROUTER)_API_KEY",
        mode="default",
        environment=_qwen_environment,
        restarts=Restarts.UNMARKED,
    ),
    "opencode": Known(
        ["opencode", "acp"],
        ("opencode-ai",),
        Asks.YES,
        ASKS_FIRST,
        keys="(OPENCODE|OPENAI|ANTHROPIC|GEMINI|GOOGLE_GENERATIVE_AI|OPENROUTER|GROQ|DEEPSEEK|MISTRAL|XAI)_API_KEY",
        environment=opencode.environment,
        restarts=Restarts.UNMARKED,
    ),
}

_LAUNCHERS = {"node", "npx", "bun", "bunx", "pnpm", "pnpx", "env"}


def recognise(command: Sequence[str]) -> Known | None:
    """The known agent that the command starts on this machine, directly or through a launcher such as `npx`."""
    programs = [re.sub(r"(?<=.)@.*", "", Path(word).name) for word in command]
    for program in programs if programs[0] in _LAUNCHERS else programs[:1]:
        for known in KNOWN.values():
            if program in (known.command[0], *known.packages):
                return known
    return None
