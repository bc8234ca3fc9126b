"""The boot pass, and Stop across a restart."""

import contextlib
import sqlite3

import pytest
from resume.steps import FINISH, LIMIT, SETTLE, SWITCH, WORK_ON, left_alone, notified, resumes, working
from support import apps
from support.crew import until

from kirocrew.callers import Caller, CallerKind
from kirocrew.chat.events import TurnOpened
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.errors import ApiError

CUT = "gateway_restart_interruption"


async def test_a_cut_turn_goes_on_with_its_request_and_its_answer_so_far_and_the_queue_follows(crew, script):
    await working(crew)
    await crew.send("queued")
    script.will(*FINISH)
    await crew.restart()
    _, prompt, queued = await crew.prompts(3)
    _, partial, error, resume, *_ = await crew.settled()
    assert (partial["content"], error["meta"]["kind"], resume["role"]) == ("so far ", CUT, "inject")
    assert resume["content"].startswith("[Continue — automatic after a restart]")
    assert resume["meta"]["autoResume"] == {"cause": "restart", "attempt": 1, "limit": 5}
    assert "[Original request]\nthe request\n" in prompt
    assert "[Your answer so far]\nso far \n" in prompt
    assert error["content"] not in prompt
    assert queued == "queued"
    assert [line["via"] for line in crew.audit("continue")] == ["restart_resume"]
    assert await notified(crew) == []


async def test_only_the_error_above_an_automatic_resume_loses_its_instruction(crew):
    await working(crew)
    await crew.restart({SETTLE: 60})
    await crew.act("continue")
    await crew.restart({SETTLE: 0})
    await resumes(crew, at_least=1)
    pressed, automatic = (row["meta"] for row in await crew.rows(role="error"))
    assert (pressed["advice"], pressed.get("resumed")) == ("Press Resume to go on.", None)
    assert (automatic["advice"], automatic["resumed"]) == ("", True)


@pytest.mark.parametrize("steps", [[["wait"]], [["fail", "server", 50]]], ids=["no output", "in the ladder's wait"])
async def test_a_turn_with_nothing_to_show_is_resumed_too(crew, script, steps):
    script.will(*steps)
    await crew.send("the request")
    await (crew.prompts(1) if steps == [["wait"]] else crew.row(kind="transient_retry"))
    script.will(*FINISH)
    await crew.restart()
    assert "the request" in (await crew.prompts(2))[1]


async def test_a_crash_loop_keeps_the_original_request_and_ends_at_the_limit(crew):
    await working(crew)
    for attempt in 1, 2:
        await crew.restart({LIMIT: 2})
        assert "[Original request]\nthe request\n" in (await crew.prompts(attempt + 1))[-1]
    await crew.restart()
    assert (await crew.summary())["state"] == "paused"
    assert [card["attempt"] for card in await resumes(crew)] == [1, 2]
    assert await notified(crew) == ["auto_resume_paused"]


async def test_the_pass_waits_to_settle_and_a_second_restart_before_it_loses_nothing(crew, script):
    await working(crew)
    for _ in range(2):
        await crew.restart({SETTLE: 60})
        assert (await crew.summary())["state"] == "resuming"
    assert len(script.prompts) == 1
    crew.clock.skip(60)
    assert await resumes(crew, at_least=1) == [{"cause": "restart", "attempt": 1, "limit": 5}]
    assert len(await crew.rows(role="error")) == 1


async def test_what_an_earlier_boot_left_for_the_person_stays_theirs(crew):
    await working(crew)
    await crew.restart({SWITCH: False})
    assert await notified(crew) == [CUT]
    await crew.set({SWITCH: True})
    await crew.restart()
    assert await left_alone(crew)
    assert (await crew.summary())["interrupted"]


async def test_an_armed_resume_that_the_next_start_may_not_make_is_dropped_with_a_notification(crew):
    await working(crew)
    await crew.restart({SETTLE: 60})
    await crew.restart({SWITCH: False})
    assert await left_alone(crew)
    assert await notified(crew) == ["auto_resume_dropped"]


async def test_an_apps_chat_and_a_private_or_closed_one_are_not_touched(crew):
    await working(crew, "app", token=await apps.install(crew))
    for name in "incognito", "temporary":
        await crew.create(name, memory_mode=name)
    for name in "incognito", "temporary", "closed", "main":
        await working(crew, name)
    await crew.ok("DELETE", "/api/chat/slots/closed")
    await crew.restart()
    await resumes(crew, at_least=1)
    assert await left_alone(crew, "app")
    assert await left_alone(crew, "incognito")
    assert [line["slot"] for line in crew.audit("continue")] == ["main"]


async def test_whoever_stops_sends_or_resumes_before_the_pass_comes_first(crew, script):
    for name in "stopped", "sent", "resumed", "main":
        await working(crew, name)
    script.will(*FINISH)
    await crew.restart({SETTLE: 60})
    await crew.act("stop", "stopped")
    await crew.chat("instead", "sent")
    await crew.act("continue", "resumed")
    await crew.settled("resumed")
    crew.clock.skip(60)
    await resumes(crew, at_least=1)
    assert [await left_alone(crew, name) for name in ("stopped", "sent", "resumed")] == [True] * 3
    assert await notified(crew) == []


async def test_chats_resume_as_seats_allow_and_one_at_an_approval_takes_none(crew, script):
    for name in "abc":
        await working(crew, name)
    script.will(["run_command", True])
    await crew.restart({"agent.max_running": 1})
    for name in "abc":
        await crew.reaches("needs_approval", slot=name)
    script.will(*WORK_ON)
    await crew.restart()
    await crew.prompts(7)
    assert [(await crew.summary(name))["state"] for name in "abc"] == ["working", "resuming", "resuming"]
    crew.clock.pause()  # So the pass does not look again by itself.
    await crew.set({"agent.max_running": 3})
    assert len(await crew.prompts(9)) == 9


async def test_one_chats_failure_costs_it_nothing_and_does_not_end_the_pass(crew, caplog):
    def fails_in_a(tx, event):
        assert event.slot.name != "a"

    for name in "ab":
        await working(crew, name)
    await crew.restart({SETTLE: 60})
    crew.gateway.events.react(TurnOpened, fails_in_a)
    await crew.reaches("resuming", slot="a")
    crew.clock.skip(60)
    await resumes(crew, "b", at_least=1)
    assert await left_alone(crew, "a")
    assert await notified(crew) == ["auto_resume_dropped"]
    assert "resume_failed" in caplog.text
    caplog.clear()


async def test_a_stop_that_the_agent_had_not_obeyed_yet_is_closed_as_stopped_by_the_boot(crew, script):
    script.will(["say", "so far "], ["hang"])
    await crew.send("the request")
    await crew.send("queued")
    await crew.row(holding="so far")
    await crew.act("stop")
    await crew.restart()
    summary = await crew.summary()
    assert (summary["ending"], summary["queue_depth"]) == ("stopped", 1)
    assert await left_alone(crew)
    assert await notified(crew) == []


async def test_a_stop_outlasts_restarts_until_a_person_resumes(crew, script):
    await working(crew)
    await crew.restart({SETTLE: 60})
    await crew.act("stop")
    await crew.restart({SETTLE: 0})
    assert (await crew.summary())["state"] == "stopped"
    assert await left_alone(crew)
    job = await crew.ok("POST", "/api/crons", {"name": "job", "message": "tick", "every": 3600, "slot": "main"})
    assert (await crew.ok("POST", f"/api/crons/{job['id']}/run"))["run"]["status"] == "skipped"
    slot_id = int((await crew.summary())["id"])
    agent = Caller(CallerKind.AGENT, slot_id=slot_id)
    assert (await crew.gateway.run(chats.send_to_slot, agent, slot_id, "from an agent")).queued
    with pytest.raises(ApiError) as refusal:
        await crew.gateway.run(chats.continue_slot_turn, agent, slot_id, "test")
    assert refusal.value.code.code == "slot_stopped"

    script.will(*FINISH)
    await crew.act("continue")
    await crew.settled()
    assert script.prompts[2:] == ["from an agent"]


@pytest.mark.parametrize("phase", ["at an approval", "in the ladder's wait"])
async def test_a_stop_in_a_wait_is_not_undone_by_time_or_a_restart(crew, script, phase):
    script.will(["run_command", True] if phase == "at an approval" else ["fail", "server", 50])
    await crew.send("the request")
    await (crew.reaches("needs_approval") if phase == "at an approval" else crew.row(kind="transient_retry"))
    await crew.act("stop")
    crew.clock.skip(60)
    await crew.settled()
    await crew.restart()
    summary = await crew.summary()
    assert (summary["ending"], summary["pending_approval"], len(script.prompts)) == ("stopped", False, 1)
    assert await left_alone(crew)


async def test_after_a_real_kill_the_stored_output_is_kept_and_the_turn_goes_on(real_crew, script):
    real_crew.configure({SWITCH: True})
    crew = await real_crew.start()
    await working(crew)
    with contextlib.closing(sqlite3.connect(f"file:{crew.home.store}?mode=ro", uri=True)) as db:
        await until(lambda: db.execute("SELECT 1 FROM transcript WHERE content = 'so far '").fetchall())
    script.will(*FINISH)
    await crew.restart()
    assert "[Your answer so far]\nso far \n" in (await crew.prompts(2))[1]
    assert (await crew.reaches("idle"))["ending"] == "completed"
