"""Seats, idle agents, lost sessions, what is left running, and agents that misbehave."""

import asyncio
import json
import signal

import pytest
from support.crew import until
from support.processes import all_gone, logged
from support.quick_agent import QuickAgent

from kirocrew.jsonrpc import MAX_LINE_BYTES


async def test_a_turn_waits_visibly_for_a_seat_and_one_at_an_approval_lends_its_own(stopped_crew, script):
    stopped_crew.configure({"agent.max_running": 1})
    crew = await stopped_crew.start()
    script.then({"wait": "go"}, {"tool": "rm", "ask": True}, match="first")
    await crew.send("first", "a")
    await crew.prompts(1)
    for slot in "b", "c":
        await crew.send(f"to {slot}", slot)
        await crew.reaches("waiting", slot=slot)
    await crew.act("stop", "b")
    assert (await crew.settled("b"))[-1]["meta"]["kind"] == "stopped"
    script.open("go")
    assert (await crew.settled("c"))[-1]["content"] == "ok"
    assert (await crew.summary("a"))["state"] == "needs_approval"
    assert script.prompts == ["first", "to c"]


async def test_an_idle_agent_is_ended_and_its_session_loaded_or_else_replayed(crew, script):
    async def after_idling(message):
        agent = logged(script, "start", last=1)
        await crew.skip_until(lambda: not agent[0].is_running(), step=300)
        assert (await crew.chat(message))[-1]["content"] == "ok"
        return script.prompts[-1]

    await crew.chat("one")
    assert await after_idling("two") == "two"
    assert len(script.log("load")) == 1

    for session in (script.folder / "sessions").iterdir():
        session.unlink()
    assert "[User]\none\n\n[Assistant]\nok\n\n[User]\ntwo" in await after_idling("three")

    (script.folder / "crash-on-load").touch()
    assert "[User]\nthree" in await after_idling("four")


async def test_a_session_that_the_agent_loses_while_it_runs_is_replayed(crew, script):
    await crew.chat("one")
    script.then({"fail": {"code": -32002, "message": "Resource not found"}})
    assert (await crew.chat("two"))[-1]["content"] == "ok"
    assert script.prompts[-1].startswith("[Earlier conversation]\n[User]\none\n")


async def test_another_agent_gets_the_replay_and_the_first_is_ended(stopped_crew, script):
    stopped_crew.configure({"agents.other": {"command": script.command, "env": script.env}})
    crew = await stopped_crew.start()
    await crew.chat("one")
    first = logged(script, "start")
    await crew.ok("PATCH", "/api/chat/slots/main", {"agent": "other"})
    await crew.chat("two")
    assert "[User]\none" in script.prompts[1]
    await all_gone(first)


async def working(crew, script):
    script.then({"spawn": True}, "busy ", {"wait": "never"})
    await crew.send("work")
    await crew.row(holding="busy")
    return logged(script, "start", "child")


async def test_closing_a_chat_ends_its_agent_and_the_commands_it_started(crew, script):
    processes = await working(crew, script)
    await crew.ok("DELETE", "/api/chat/slots/main")
    await all_gone(processes)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
async def test_no_agent_or_command_outlives_the_gateway(real_crew, script, how):
    processes = await working(await real_crew.start(), script)
    await real_crew.end(how)
    await all_gone(processes)


async def test_an_agent_is_ended_even_when_it_is_frozen_and_its_keeper_is_dead(crew, script):
    script.then("busy ", {"wait": "never"})
    await crew.send("work")
    await crew.row(holding="busy")
    [agent] = logged(script, "start")
    agent.suspend()
    keeper = agent.parent()
    keeper.kill()
    await until(lambda: keeper.status() == "zombie")
    await crew.act("stop?force=true")
    assert (await crew.settled())[-1]["meta"]["kind"] == "stopped"
    await all_gone([agent])


async def test_garbage_is_passed_over_and_broken_characters_cost_no_other_text(crew, script):
    await crew.chat("hi")
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "a?b "}}
    params = {"sessionId": script.log("new")[0]["session"], "update": update}
    line = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}) + "\n"
    garbage = 'banner\n42\n{"id": []}\n\udcff\0\n' + "[" * 100_000 + "\n"
    script.then(
        {"raw": garbage + line.replace("?", "\\ud83d") + line.replace("?", "\udcff")},
        {"raw": line.replace("?", r"\ude00\ud83d\ud83d\ude00\\ud83d\ude00\\\ud83d")},
        {"update": {"sessionUpdate": "novelty"}},
        {"update": {"sessionUpdate": "agent_message_chunk", "content": 5}},
        "end",
    )
    assert (await crew.chat("again"))[-1]["content"] == "a\ufffdb a\ufffdb a\ufffd\ufffd😀\\ud83d\ufffd\\\ufffdb end"


@pytest.mark.parametrize(
    ("step", "ending", "cause"),
    [
        ({"say": "word " * 20_000, "times": 10_000}, "turn_failed", "2,000,000 characters"),
        ({"raw": "x" * 1024, "times": MAX_LINE_BYTES // 1000}, "retry_invited", "a line of over 32 MiB"),
    ],
    ids=["flood", "endless line"],
)
async def test_an_agent_that_sends_too_much_is_ended(crew, script, step, ending, cause):
    script.then({"wait": "go"}, step, {"hang": True})
    await crew.send("hi")
    await crew.prompts(1)
    agent = logged(script, "start")
    script.open("go")
    await all_gone(agent)
    last = (await crew.settled())[-1]
    assert (last["meta"]["kind"], cause in last["content"]) == (ending, True), last


async def test_many_agents_start_while_others_end_and_none_loses_a_pipe(real_crew, tmp_path):
    real_crew.configure({"agents.scripted.command": QuickAgent(tmp_path / "quick").command})
    crew = await real_crew.start()
    chats = [f"chat{number}" for number in range(80)]
    await asyncio.gather(*(crew.send("go", chat) for chat in chats))
    assert {(await crew.settled(chat))[-1]["content"] for chat in chats} == {"ok "}


async def test_a_turn_with_over_a_thousand_tool_calls_at_once_is_ended(crew, script):
    calls = ({"sessionUpdate": "tool_call", "toolCallId": str(number), "title": "ls"} for number in range(1002))
    script.then(*({"update": call} for call in calls), {"wait": "never"})
    await crew.send("hi")
    assert "1,000 at once" in (await crew.row(role="error"))["content"]
