"""Real agents, each with a home folder of its own and a mock as its only model."""

import json
import os
from dataclasses import dataclass

import tomlkit
from support import programs
from support.mock_model import Call

INSTALLED = programs.NODE_MODULES.parent / "agents"
"""Where scripts/check-agents puts all but opencode."""
KEY = "mock-key-of-no-known-format"
DOLLARS_A_REQUEST = 100 * 3e-6 + 20 * 15e-6
"""The mock's usual usage at the prices that opencode is given."""


@dataclass
class RealAgent:
    command: list
    env: dict
    shell_tool: str

    def shell(self, command):
        """The call by which its model runs a command."""
        if self.shell_tool == "exec_command":
            return Call(
                self.shell_tool, {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "?"}
            )
        return Call(self.shell_tool, {"command": command, "description": "Run it"})

    @property
    def settings(self):
        entry = {"command": self.command, "env": self.env}
        return {"agents.real": entry, "agent.default": "real", "agent.start_timeout_seconds": 180}


def set_up(name, home, url, **own_settings):
    """`own_settings` go where the agent's user would have put them."""
    home.mkdir(parents=True, exist_ok=True)
    agent = globals()[f"_{name}"](home, url, own_settings)
    folders = {f"XDG_{kind}_HOME": str(home / kind.lower()) for kind in ("CONFIG", "DATA", "STATE", "CACHE")}
    # Whatever it would fetch or report goes to the mock, which refuses it.
    offline = {"HTTPS_PROXY": url, "https_proxy": url, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    path = os.pathsep.join([str(INSTALLED / "node" / "bin"), os.environ["PATH"]])
    agent.env |= {"HOME": str(home), "PATH": path, "npm_config_offline": "true", **folders, **offline}
    return agent


def _installed(program):
    return programs.require(str(INSTALLED / "node_modules" / ".bin" / program))


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def _opencode(home, url, own):
    model = {"limit": {"context": 128_000, "output": 4096}, "cost": {"input": 3, "output": 15}}
    options = {"baseURL": f"{url}/v1", "apiKey": KEY}
    config = {
        "autoupdate": False,
        "share": "disabled",
        "model": "mock/m",
        "small_model": "mock/m",
        "enabled_providers": ["mock"],
        "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": model}}},
    }
    _write(home / "config" / "opencode" / "opencode.json", json.dumps(own))
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(config)} | {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    return RealAgent([programs.require("opencode"), "acp"], env, "bash")


def _claude(home, url, own):
    _write(home / ".claude" / "settings.json", json.dumps(own))
    off = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
    )
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY, "CLAUDE_CONFIG_DIR": str(home / ".claude")}
    return RealAgent([_installed("claude-agent-acp")], env | dict.fromkeys(off, "1"), "Bash")


def _codex(home, url, own):
    provider = {"name": "mock", "base_url": f"{url}/v1", "wire_api": "responses", "env_key": "MOCK_KEY"}
    config = {
        "model": "gpt-5.5",
        "model_provider": "mock",
        "check_for_update_on_startup": False,
        "web_search": "disabled",
        "analytics": {"enabled": False},
        "feedback": {"enabled": False},
        "otel": {"metrics_exporter": "none"},
        "features": {"plugins": False, "apps": False},
        "model_providers": {"mock": provider},
    }
    _write(home / ".codex" / "config.toml", tomlkit.dumps(own | config))
    env = {"MOCK_KEY": KEY, "NO_BROWSER": "1", "CODEX_HOME": str(home / ".codex")}
    return RealAgent([_installed("codex-acp")], env, "exec_command")


def _signed_in_and_quiet(auth, own):
    return json.dumps(
        {
            "security": {"auth": {"selectedType": auth}},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        | own
    )


def _qwen(home, url, own):
    _write(home / ".qwen" / "settings.json", _signed_in_and_quiet("openai", own))
    env = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY, "OPENAI_MODEL": "mock"}
    return RealAgent([_installed("qwen"), "--acp"], env, "run_shell_command")


def _gemini(home, url, own):
    _write(home / ".gemini" / "settings.json", _signed_in_and_quiet("gemini-api-key", own))
    env = {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY, "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return RealAgent([_installed("gemini"), "--acp", "-m", "gemini-2.5-flash"], env, "run_shell_command")
