"""What halts plans and sub-agents, and what becomes of their notes and results. The agent is the quick one."""

import psutil
import pytest
from support import cron
from support.crew import SWITCH_ON
from support.delegation import ended, kinds, plan, prompt, run_plan, spawn, subagents
from support.processes import all_gone
from support.quick_agent import QuickAgent

from kirocrew.callers import GATEWAY
from kirocrew.dashboard import chat_handlers


@pytest.fixture
def script(tmp_path):
    return QuickAgent(tmp_path / "agent")


async def at_work(crew, task="survey"):
    """A sub-agent that goes on until it is ended. Later prompts are answered."""
    crew.script.will(["wait"])
    subagent_id = await spawn(crew, task)
    await prompt(crew, task)
    crew.script.will(["say", "ok"])
    return subagent_id


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("DELETE", "/api/chat/slots/main/resume", None),
        ("POST", "/api/chat/slots/main/plan/pause", None),
        ("POST", "/api/chat?ws=1", {"message": "wait", "slot": "main"}),
        ("PATCH", "/api/config", {"dashboard.resume_interrupted_turns": False}),
    ],
)
async def test_whatever_ends_the_countdown_pauses_a_plan_and_writes_the_notes(crew, script, method, path, body):
    await crew.set(SWITCH_ON)
    script.will(["exit"])
    await run_plan(crew, "dig", "plant")
    await crew.reaches("resuming")
    script.will(["say", "ok"])
    await crew.note("frost tonight")
    await crew.ok(method, path, body)
    assert (await plan(crew))["state"] == "paused"
    assert "note" in await kinds(crew)
    assert (await crew.summary())["resume_at"] is None


async def test_a_crash_loop_in_a_stage_ends_at_the_budget_and_writes_the_notes(crew, script):
    await crew.set(SWITCH_ON | {"dashboard.resume_retry_limit": 1})
    script.will(["wait"])
    await run_plan(crew, "dig", "plant")
    await crew.note("frost tonight")
    for count in 1, 2:
        await crew.prompts(count)
        assert "note" not in await kinds(crew)
        await crew.restart()
    assert (await plan(crew))["state"] == "paused"
    assert "note" in await kinds(crew)
    assert [each["kind"] for each in await crew.notifications()] == ["auto_resume_paused"]


async def test_a_paused_plans_stage_is_not_resumed_after_a_restart(crew, script):
    await crew.set(SWITCH_ON)
    script.will(["wait"])
    await run_plan(crew, "dig", "plant")
    await crew.act("plan/pause")
    await crew.restart()
    assert (await crew.summary())["state"] == "failed"
    assert (await plan(crew))["reason"] == "asked"


@pytest.mark.parametrize("action", ["stop", "plan/cancel"])
async def test_stop_and_cancel_end_a_plan_for_good_with_its_sub_agents(crew, script, action):
    script.will(["wait"])
    await run_plan(crew, "dig", "plant")
    await crew.prompts(1)
    await at_work(crew)
    assert (await crew.note("frost tonight"))["visibleDeferred"]
    await crew.act(action)
    await crew.settled()
    assert (await plan(crew))["state"] == "cancelled"
    assert [agent["state"] for agent in await subagents(crew)] == ["cancelled"]
    assert (await kinds(crew))[-1] == "note"
    assert (await crew.act("plan/resume")).refusal == (409, "plan_wrong_state")
    await crew.act("continue")
    await crew.settled()
    assert (await kinds(crew)).count("stage") == 1


async def test_a_plan_waits_for_the_synthesis_which_gets_no_note_and_is_stopped_with_it(crew, script):
    subagent_id = await at_work(crew)
    await run_plan(crew, "dig")
    assert (await crew.note("frost tonight"))["visibleDeferred"]
    script.will(["wait"])
    await crew.ok("DELETE", f"/api/spawn/{subagent_id}")
    assert "frost" not in await prompt(crew, "[Synthesis")
    assert await kinds(crew) == ["synthesis"]
    await crew.act("stop")
    assert (await plan(crew))["state"] == "cancelled"


async def test_a_plan_that_a_jobs_repeated_failure_pauses_says_so(crew, script):
    script.will(["fail", "unknown"])
    await crew.create()
    job = await cron.add(crew, slot="main")
    await job.run()
    await at_work(crew)
    await run_plan(crew, "dig")
    script.will(["fail", "unknown"])
    await job.run()
    assert (await plan(crew))["state"] == "paused"
    assert [each["kind"] for each in await crew.notifications()] == ["plan_paused", "cron_failed"]


async def test_a_failed_parent_is_left_as_it_is_and_gets_the_results_with_its_resume(crew, script):
    script.will(["fail", "unknown"])
    await crew.chat("long job")
    script.will(["say", "42"])
    await ended(crew, await spawn(crew, "survey"))
    assert (await crew.summary())["state"] == "failed"
    assert (await crew.notifications())[0]["kind"] == "subagents_ended"
    await crew.act("continue")
    await crew.settled()
    assert '[Background context from "sub-agent 1"]\nTask: survey\nOutcome: completed.\n\n42' in script.prompts[-1]
    assert "synthesis" not in await kinds(crew)


async def test_a_parents_automatic_resume_waits_for_them_and_gets_their_results(crew, script):
    await crew.set(SWITCH_ON | {"dashboard.resume_backoff_seconds": 1})
    subagent_id = await at_work(crew)
    script.will(["exit"])
    await crew.chat("long job")
    crew.clock.skip(2)
    assert (await crew.summary())["state"] == "resuming"
    script.will(["say", "ok"])
    await crew.ok("DELETE", f"/api/spawn/{subagent_id}")
    assert "Task: survey\nOutcome: cancelled." in await prompt(crew, "[Continue — automatic")


async def test_cancelling_the_last_one_gives_the_parent_what_there_is(crew):
    subagent_id = await at_work(crew)
    for _ in range(2):
        await crew.ok("DELETE", f"/api/spawn/{subagent_id}")
    assert "Do not start it again" in await prompt(crew, "[Synthesis")


@pytest.mark.parametrize(("memory_mode", "left"), [("persistent", "cancelled"), ("temporary", "subagent_not_found")])
async def test_closing_the_chat_ends_them(crew, memory_mode, left):
    await crew.create(memory_mode=memory_mode)
    await at_work(crew)
    agents = [
        each for each in psutil.process_iter(["cmdline"]) if str(crew.script.folder) in (each.info["cmdline"] or ())
    ]
    await crew.ok("DELETE", "/api/chat/slots/main")
    await all_gone(agents)
    answer = (await crew.request("GET", "/api/spawn/1")).json
    assert answer.get("state", answer.get("code")) == left


async def test_a_restart_erases_a_temporary_chat_with_its_plan_its_sub_agents_and_its_run(crew):
    await crew.create(memory_mode="temporary")
    await at_work(crew)
    await run_plan(crew, "dig")
    crew.script.will(["wait"])
    job = await cron.add(crew, slot="main")
    await job.start()
    await crew.restart()
    assert await crew.ok("GET", "/api/chat/slots") == await subagents(crew) == []
    assert not (await job.read())["running"]


async def test_a_chat_keeps_its_newest_hundred(crew):
    await crew.set({"spend.daily_unattended_turns": 1})
    await ended(crew, await spawn(crew, "survey", slot=None))
    for _ in range(101):
        await spawn(crew, "over the cap", slot=None)
    assert [int(agent["id"]) for agent in await subagents(crew)] == list(range(3, 103))


async def test_a_sub_agent_that_ends_a_stop_lets_the_message_that_the_stop_held_go(crew, script):
    script.will(["wait"])
    slot_id = int((await crew.create())["id"])
    await crew.act("stop")
    assert (await crew.gateway.run(chat_handlers.send_to_slot, GATEWAY, slot_id, "held")).queued
    await crew.ok("POST", "/api/spawn", {"task": "the task", "slot": "main"})
    assert ([row["content"] for row in await crew.rows()], (await crew.read())["queue"]) == (["held"], [])
