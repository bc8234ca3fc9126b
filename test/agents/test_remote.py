"""An agent at the far end of a real `ssh`: the built-in one, behind an sshd on loopback."""

import asyncio
import getpass
import os
import shlex
import subprocess
import sys
from pathlib import Path

import msgspec
import psutil
import pytest
from support import programs
from support.mock_model import Call, MockModel, turn
from support.processes import LONG_COMMAND, all_gone, descendants

from kirocrew.agents.builtin import launch
from kirocrew.settings import ModelSettings


@pytest.fixture
async def ssh(tmp_path, free_port):
    """The command that reaches the server, and the server's process."""
    if os.geteuid() == 0 and sys.platform == "linux":  # As root it needs this, which its service would have made.
        Path("/run/sshd").mkdir(0o755, exist_ok=True)
    for key in "host", "user":
        subprocess.run([programs.require("ssh-keygen"), "-qt", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{free_port}\nHostKey {tmp_path}/host\nAuthorizedKeysFile {tmp_path}/user.pub\n"
        f"PidFile none\nStrictModes no\nPasswordAuthentication no\nPermitUserRC no\nSetEnv HOME={tmp_path}\n"
    )
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{free_port} {(tmp_path / 'host.pub').read_text()}")
    server = await asyncio.create_subprocess_exec(
        programs.require("sshd"), "-D", "-e", "-f", tmp_path / "sshd_config", stderr=asyncio.subprocess.PIPE
    )
    try:
        assert b"listening" in (said := await server.stderr.readline()), said
        options = (
            f"UserKnownHostsFile={tmp_path}/known_hosts",
            "BatchMode=yes",
            "IdentitiesOnly=yes",
            "IdentityAgent=none",
        )
        command = [programs.require("ssh"), "-T", "-F", "none", "-i", f"{tmp_path}/user", "-p", str(free_port)]
        yield (
            [*command, *(f"-o{option}" for option in options), f"{getpass.getuser()}@127.0.0.1"],
            psutil.Process(server.pid),
        )
    finally:
        if server.returncode is None:
            server.terminate()
        await server.communicate()


async def test_it_chats_stops_and_resumes_and_nothing_is_left_at_the_far_end(ssh, real_crew, tmp_path):
    command, server = ssh
    far = tmp_path / "far"
    far.mkdir()

    async with MockModel() as model:
        model.on(turn("Hello"), "Hello from afar.", times=1)
        model.on(turn("Watch"), Call("shell", {"command": LONG_COMMAND}), times=2)
        told = launch.Launch(ModelSettings(name="mock", base_url=f"{model.url}/v1"), "", f"{far}/.log", f"{far}/.data")
        variable = f"{launch.VARIABLE}={msgspec.json.encode(told).decode()}"
        remote = shlex.join(["env", variable, sys.executable, "-m", "kirocrew.agents.builtin"])
        real_crew.configure({"agents.scripted": {"command": [*command, remote], "folder": str(far)}})
        crew = await real_crew.start()
        assert (await crew.chat("Hello"))[-1]["content"] == "Hello from afar."
        assert "kirocrew_recall" not in model.requests[-1].tools

        await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
        await crew.send("Watch the log")
        processes = await descendants(server, far / "began")
        await crew.act("stop")
        assert (await crew.settled())[-1]["meta"]["kind"] == "stopped"
        await all_gone(processes)

        await crew.act("continue")
        processes = await descendants(server, far / "began")
        assert ("assistant", "Hello from afar.") in model.requests[-1].messages
        await crew.end()
        await all_gone(processes)
