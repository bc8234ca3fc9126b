"""The systemd user unit and the launchd agent that keep the gateway running."""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

import click

from kirocrew.home import write_private

COMMAND = [sys.executable, "-P", "-m", "kirocrew", "gateway", "--no-open"]


class Systemd:
    unit = "kirocrew.service"

    def __init__(self) -> None:
        self.file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd/user" / self.unit

    def definition(self, environment: dict[str, str]) -> str:
        def quoted(text: str) -> str:
            for plain, escaped in ("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%"):
                text = text.replace(plain, escaped)
            return f'"{text}"'

        lines = [
            "[Unit]",
            "Description=KiroCrew gateway",
            "StartLimitIntervalSec=0",
            "",
            "[Service]",
            f"ExecStart=:{' '.join(map(quoted, COMMAND))}",
            *(f"Environment={quoted(f'{name}={value}')}" for name, value in environment.items()),
            "Restart=always",
            "RestartSec=1",
            "# The gateway is signalled first, so that it sees a shutdown and not its agents failing.",
            "KillMode=mixed",
            "# Standard output holds a sign-in link, which does not belong in the journal.",
            "StandardOutput=null",
            "StandardError=journal",
            "",
            "[Install]",
            "WantedBy=default.target",
        ]
        return "\n".join(lines) + "\n"

    def start(self) -> None:
        for arguments in ["daemon-reload"], ["enable", self.unit], ["restart", self.unit]:
            _run("systemctl", "--user", *arguments)
        try:
            _run("loginctl", "enable-linger")
        except click.ClickException:
            click.echo("It will stop when you log out. To prevent that, run `sudo loginctl enable-linger $USER`.")

    def stop(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self.unit)


class Launchd:
    label = "dev.kirocrew.gateway"

    def __init__(self) -> None:
        self.file = Path.home() / "Library/LaunchAgents" / f"{self.label}.plist"
        self._domain = f"gui/{os.getuid()}"

    def definition(self, environment: dict[str, str]) -> str:
        agent = {
            "Label": self.label,
            "ProgramArguments": COMMAND,
            "EnvironmentVariables": environment,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": 1,
        }
        return plistlib.dumps(agent).decode()

    def start(self) -> None:
        self.stop()
        _run("launchctl", "bootstrap", self._domain, str(self.file))

    def stop(self) -> None:
        _run("launchctl", "bootout", f"{self._domain}/{self.label}", check=False)  # It fails when none is loaded.


def for_this_machine() -> Systemd | Launchd:
    return Launchd() if sys.platform == "darwin" else Systemd()


def install(manager: Systemd | Launchd, environment: dict[str, str]) -> None:
    existed = manager.file.exists()
    write_private(manager.file, manager.definition(environment))
    try:
        manager.start()
    except click.ClickException:
        if not existed:
            manager.file.unlink()
        raise


def _run(*command: str, check: bool = True) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise click.ClickException(
            f"This machine has no `{command[0]}`. Run `kirocrew gateway --no-open` under your own supervisor."
        ) from None
    if check and done.returncode:
        raise click.ClickException(f"`{' '.join(command)}` failed: {done.stderr.strip()}")
