"""Each real agent asks, reports its spend, survives a broken stream and a kill, and leaves nothing running."""

import psutil
import pytest
from support import real_agents
from support.crew import until
from support.mock_model import Drop, Fail, Wait, turn
from support.processes import LONG_COMMAND, all_gone, descendants

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PERMISSIVE = {
    "opencode": {
        "permission": {"*": "allow", "bash": {"*": "allow", "rm *": "deny"}},
        "agent": {"build": {"permission": {"bash": {"ls*": "allow"}}}},
    },
    "claude": {"permissions": {"defaultMode": "acceptEdits", "allow": ["Bash"], "deny": ["Bash(rm:*)"]}},
    "codex": {"approval_policy": "never", "sandbox_mode": "danger-full-access"},
    "qwen": {"tools": {"approvalMode": "yolo"}, "permissions": {"allow": ["Bash"], "deny": ["Bash(rm *)"]}},
    "gemini": {"general": {"defaultApprovalMode": "auto_edit", "enableAutoUpdate": False}},
}


async def started(crew, agent, folder):
    crew.configure(agent.settings)
    await crew.start()
    folder.mkdir()
    await crew.create(folder=str(folder))
    return crew


async def answer(crew, action):
    await crew.reaches("needs_approval")
    asked = await crew.row(role="permission")
    await crew.ok(
        "POST", "/api/chat/slots/main/approve", {"request_id": asked["meta"]["approval_id"], "action": action}
    )
    return await crew.settled()


async def test_it_asks_in_a_new_and_a_loaded_session_and_its_own_denials_hold(stopped_crew, name, model, tmp_path):
    agent = real_agents.set_up(name, tmp_path / "user", model.url, **PERMISSIVE[name])
    work = tmp_path / "work"
    crew = await started(stopped_crew, agent, work)
    for command in "touch one", "touch two", "ls", "rm one":
        model.on(turn(f"Run {command}"), agent.shell(command), times=1)

    await crew.send("Run touch one")
    await crew.reaches("needs_approval")
    assert not list(work.iterdir())
    assert (await answer(crew, "approved"))[-1]["role"] == "assistant"

    await crew.act("stop")
    await crew.send("Run touch two")
    assert (await answer(crew, "rejected"))[-1]["role"] != "error"
    assert "Earlier conversation" not in model.requests[-1].text

    offer = next(offer for offer in (await crew.ok("GET", "/api/agents"))["agents"] if offer["name"] == "real")
    if offer["asks"] == "yes":
        await crew.send("Run ls")
        await answer(crew, "approved")
        await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
        await crew.chat("Run rm one")
    assert [file.name for file in work.iterdir()] == ["one"]


async def test_each_turn_has_its_own_spend_across_a_load(stopped_crew, name, agent, model, tmp_path):
    crew = await started(stopped_crew, agent, tmp_path / "work")
    await crew.chat("one")
    await crew.chat("two")
    await crew.act("stop")
    await crew.chat("three")
    await crew.act("stop")
    await crew.chat("four")
    spent = (await crew.ok("GET", "/api/chat/slots/main/spend"))["turns"]
    assert [(each["input_tokens"], each["output_tokens"]) for each in spent] == [(100, 20)] * 4
    price = {"opencode": real_agents.DOLLARS_A_REQUEST, "claude": 0.0008}.get(name, 0)
    assert all(price * 0.99 <= each["usd"] <= price * 2.01 for each in spent), spent


async def test_a_stream_that_it_retries_leaves_the_text_once(stopped_crew, name, agent, model, tmp_path):
    crew = await started(stopped_crew, agent, tmp_path / "work")
    cut = Wait()
    model.on(turn("Tell me"), "The answer begins ", "here ", cut, Drop(), times=1)
    model.on(lambda request: "begins here" in request.text, "and ends.")  # Qwen asks the model to go on.
    model.on(lambda request: request.tools, "The answer ", "begins again ", "and ends.")
    await crew.send("Tell me")
    await crew.row(role="assistant", holding="begins")
    cut.release.set()
    rows = await crew.settled()
    assert [row["content"] for row in rows if row["role"] in ("assistant", "error")] == [
        f"The answer begins {'here' if name == 'qwen' else 'again'} and ends."
    ]


async def test_compress_gets_it_past_an_overflow(stopped_crew, agent, model, tmp_path):
    crew = await started(stopped_crew, agent, tmp_path / "work")
    model.on("Summarise the conversation above", "They spoke of herons.")
    await crew.chat("Hello")
    model.on(lambda request: "herons" not in request.text, Fail("overflow"))  # Its own compaction fails too.
    rows = await crew.chat("And then?")
    assert rows[-1]["meta"]["kind"] == "context_overflow"
    await crew.ok("POST", "/api/chat/slots/main/compress")
    assert [row["role"] for row in await crew.settled()][-3:] == ["inject", "system", "assistant"]
    assert any("herons" in request.text and "And then?" in request.text for request in model.requests)


@pytest.mark.parametrize("victim", ["gateway", "agent"])
async def test_a_kill_during_a_tool_call_leaves_no_process_and_the_turn_resumes(
    real_crew, agent, model, tmp_path, victim
):
    real_crew.configure({"dashboard.resume_interrupted_turns": True, "dashboard.resume_backoff_seconds": 1})
    crew = await started(real_crew, agent, tmp_path / "work")
    model.on(lambda request: "unknown outcome" in request.text, "Checked.")
    model.on(turn("Work"), "Starting.", agent.shell(LONG_COMMAND), times=1)
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    await crew.send("Work")
    gateway = psutil.Process(crew.process.pid)
    tree = await descendants(gateway, tmp_path / "work" / "began")

    if victim == "gateway":
        await crew.restart()
    else:
        gateway.children()[0].children()[0].kill()
    await all_gone(tree)
    await until(lambda: any("unknown outcome" in request.text for request in model.requests), patience=300)
    await crew.row(role="assistant", holding="Checked.")
    ending = "gateway_restart_interruption" if victim == "gateway" else "retry_invited"
    assert [row["meta"]["kind"] for row in await crew.rows(role="error")] == [ending]
    assert [row["meta"]["status"] for row in await crew.rows(role="tool")] == ["unknown"]
    tree = psutil.Process(crew.process.pid).children(recursive=True)
    await crew.end()
    await all_gone(tree)
