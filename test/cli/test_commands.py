"""The real `kirocrew` command, against a gateway in a process of its own or none at all."""

import asyncio
import json
import os
import plistlib
import pty
import shlex
import signal
import sys

import pytest
from support.crew import KIROCREW, SWITCH_ON, until

from kirocrew.cli.service_managers import Launchd


async def test_chat_streams_the_reply_and_fails_when_the_turn_does(real_crew, script):
    crew = await real_crew.start()
    script.then("Hello \x1b[2Jthere", {"tool": "ls"}, "Done.").then("half", {"stop": "max_tokens"})
    assert await crew.cli("chat", "hi", "-c", "main") == (0, "Hello [2Jthere\nDone.\n", "· ls\n")
    status, out, err = await crew.cli("chat", "-c", "main", stdin="\ufeffline one\r\nline two\r\n".encode())
    assert (status, out) == (1, "half\n")
    assert "token limit" in err
    assert script.prompts == ["hi", "line one\nline two"]

    assert (await crew.cli("resume", "main"))[:2] == (0, "Resumed main.\n")
    await crew.settled()
    assert (await crew.cli("chats"))[1].splitlines()[1].split()[:3] == ["main", "idle", "scripted"]
    assert json.loads((await crew.cli("status", "--json"))[1])["states"] == {"idle": 1}


async def test_in_a_terminal_chat_asks_for_approvals_and_ctrl_c_stops_the_turn(real_crew, script):
    crew = await real_crew.start()
    script.then({"tool": "rm -r build", "ask": True}, "working ", {"wait": "never"})
    keyboard, terminal = pty.openpty()
    chat = await asyncio.create_subprocess_exec(
        *KIROCREW, "chat", "go", "-c", "main", env=crew.env, stdin=terminal, stdout=terminal, stderr=terminal
    )
    await crew.prompts(1)
    os.write(keyboard, b"y\n")
    await crew.row(holding="working")
    chat.send_signal(signal.SIGINT)
    assert await chat.wait() == 1
    assert b"The agent asks: rm -r build" in os.read(keyboard, 10_000)
    os.close(keyboard)
    os.close(terminal)
    assert script.log("permission")[0]["outcome"] == "allow_once"
    assert (await crew.settled())[-1]["meta"]["kind"] == "stopped"


async def test_a_note_and_a_stop_work_while_the_gateway_is_down(real_crew, script):
    real_crew.configure(SWITCH_ON)
    crew = await real_crew.start()
    script.then({"wait": "never"})
    await crew.send("work")
    await crew.prompts(1)
    await crew.end()
    assert "gateway_not_running" in (await crew.cli("status"))[2]
    assert await crew.cli("note", "main", "--source", "ci", stdin=b"build failed\n") == (0, "", "")
    assert "slot_not_found" in (await crew.cli("note", "missing", "text"))[2]
    assert (await crew.cli("stop", "main"))[0] == 0
    await crew.start()
    rows = await crew.rows()
    assert [row["content"] for row in rows] == ["work", "Stopped.", "build failed"]
    assert (await crew.summary())["state"] == "stopped"


async def test_config_is_read_and_changed_by_key(real_crew):
    crew = real_crew
    assert (await crew.cli("config", "set", "agent.max_running", "9999"))[:2] == (0, "200\n")
    await crew.start()
    assert (await crew.cli("config", "set", "dashboard.resume_interrupted_turns", "True"))[:2] == (0, "true\n")
    assert (await crew.ok("GET", "/api/dashboard/config"))["resume_interrupted_turns"]
    assert (await crew.cli("config", "set", "model.name", "4.1"))[:2] == (0, "4.1\n")
    status, _, err = await crew.cli("config", "set", "agent.max_running", "many")
    assert status == 1
    assert "agent.max_running" in err
    assert "agent.max_running = 200" in (await crew.cli("config", "get", "agent"))[1]


async def test_an_edit_with_a_mistake_changes_nothing_and_is_not_lost(real_crew):
    crew = await real_crew.start()
    before = crew.home.config.read_text()
    crew.env |= {"VISUAL": "sh -c 'printf \"[agent]\\nidle_minute = 3\\n\" >> $0'"}
    status, _, err = await crew.cli("config", "edit")
    assert (status, crew.home.config.read_text()) == (1, before)
    assert "agent.idle_minute is not a setting" in err
    crew.env |= {"VISUAL": "sed -i.bak s/idle_minute/idle_minutes/"}
    assert (await crew.cli("config", "edit"))[0] == 0
    assert (await crew.ok("GET", "/api/config"))["agent"]["idle_minutes"] == 3


async def test_an_edit_never_undoes_a_change_that_was_made_meanwhile(real_crew):
    crew = real_crew
    crew.env |= {"VISUAL": f"sh -c 'printf \"[agent]\\nmax_running = 3\\n\" >> $0' {crew.home.config}"}
    status, _, err = await crew.cli("config", "edit")
    assert (status, "changed meanwhile" in err) == (1, True)
    crew.env |= {"VISUAL": "true"}
    assert (await crew.cli("config", "edit"))[0] == 0
    assert "max_running = 3" in crew.home.config.read_text()


async def test_restart_succeeds_once_the_new_gateway_answers_and_not_over_a_broken_config(real_crew):
    crew = await real_crew.start()
    started = (await crew.ok("GET", "/api/status"))["start_time"]
    assert (await crew.cli("restart"))[0] == 0
    assert (await crew.ok("GET", "/api/status"))["start_time"] > started
    crew.home.config.write_text("[agent")
    assert "config_unreadable" in (await crew.cli("restart"))[2]
    assert await crew.ok("GET", "/api/health") == {"ok": True}


async def test_an_agent_can_restart_its_own_gateway_and_then_resumes(real_crew, script):
    once = script.folder / "restarted"
    restart = f"[ -e {once} ] || {{ touch {once}; {shlex.join(KIROCREW)} restart; sleep 60; }}"
    wrapped = ["sh", "-c", f"{restart}; exec {shlex.join(script.command)}"]
    real_crew.configure({"agents.scripted.command": wrapped, "dashboard.resume_interrupted_turns": True})
    crew = await real_crew.start()
    await crew.send("upgrade yourself")
    assert "[Continue — automatic after a restart]" in (await crew.prompts(1))[0]


async def test_doctor_gives_each_problem_its_remedy(real_crew):
    crew = real_crew
    crew.configure({"agents.scripted.command": ["no-such-agent"]})
    crew.home.store.write_text("not a database, though long enough to be taken for the header of one " * 9)
    status, out, _ = await crew.cli("doctor", "--json")
    problems = {finding["subject"]: finding["remedy"] for finding in json.loads(out) if finding["level"] == "problem"}
    assert (status, problems.keys()) == (1, {"agent", "store", "gateway"})
    assert "kirocrew restore" in problems["store"]

    crew.home.store.unlink()
    await crew.restart({"agents.scripted.command": crew.script.command})
    assert (await crew.cli("doctor"))[0] == 0


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kirocrew note main <&-", "Standard input is closed"),
        ("kirocrew note main $(printf 'a\\377')", "not UTF-8 text"),
        ("kirocrew stop missing", "No open chat has that name"),
        ("kirocrew doctor", "`~no-such-user/agent` of scripted was not found"),
        ("KIROCREW_HOME=/dev/null/home kirocrew chats", "/dev/null/home"),
    ],
)
async def test_a_command_that_cannot_go_on_names_the_cause(real_crew, line, cause):
    real_crew.configure({"agents.scripted.command": ["~no-such-user/agent"]})
    status, out, err = await real_crew.cli(command=["sh", "-c", line.replace("kirocrew", shlex.join(KIROCREW))])
    assert status != 0
    assert cause in out + err
    assert "Traceback" not in err


async def test_logs_shows_what_the_gateway_logged(real_crew):
    real_crew.home.log.write_text("one\ntwo\nthree\n")
    assert (await real_crew.cli("logs", "-n", "2"))[1] == "two\nthree\n"


SYSTEMCTL = """#!{python}
'''Stands in for systemd: starts the unit's command with the unit's environment.'''
import os, pathlib, shlex, subprocess, sys
folder = pathlib.Path(os.environ["XDG_CONFIG_HOME"])
with open(folder / "calls", "a") as calls:
    print(*sys.argv[1:], file=calls)
if "restart" in sys.argv:
    lines = [line.replace("%%", "%").partition("=") for line in open(folder / "systemd/user/kirocrew.service")]
    command = next(shlex.split(value.lstrip(":")) for key, _, value in lines if key == "ExecStart")
    env = dict(shlex.split(value)[0].split("=", 1) for key, _, value in lines if key == "Environment")
    subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="systemd is for Linux")
async def test_the_service_runs_the_gateway_with_this_data_folder(real_crew, tmp_path):
    crew, tools = real_crew, tmp_path / '100% "odd" bin'
    tools.mkdir()
    for name in "systemctl", "loginctl":
        (tools / name).write_text(SYSTEMCTL.format(python=sys.executable))
        (tools / name).chmod(0o755)
    crew.env |= {"PATH": str(tools), "XDG_CONFIG_HOME": str(tmp_path), "HOME": str(tmp_path), "KIROCREW_PORT": "0"}
    status, out, err = await crew.cli("service", "install")
    os.kill(json.loads(crew.home.address.read_text())["pid"], signal.SIGTERM)
    await until(lambda: not crew.home.address.exists())
    assert (status, err) == (0, "")
    assert "is running" in out
    assert (await crew.cli("service", "uninstall"))[0] == 0
    assert not (tmp_path / "systemd/user/kirocrew.service").exists()
    assert (tmp_path / "calls").read_text().splitlines()[-1] == "--user disable --now kirocrew.service"


def test_the_launchd_agent_is_kept_alive_with_its_environment():
    agent = plistlib.loads(Launchd().definition({"KIROCREW_HOME": "/a & b"}).encode())
    assert agent["KeepAlive"]
    assert agent["EnvironmentVariables"] == {"KIROCREW_HOME": "/a & b"}
    assert agent["ProgramArguments"][-2:] == ["gateway", "--no-open"]
