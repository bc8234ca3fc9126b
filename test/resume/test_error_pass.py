"""The error pass, its countdown, and the two resumes that need a setting of their own."""

import asyncio

import pytest
from resume.steps import FINISH, LIMIT, failed, left_alone, notified, resumed, resumes, wait_of, working
from support import apps

DAY = 24 * 3600


async def test_a_failed_turn_goes_on_after_its_countdown_and_a_note_does_not_hide_it(crew, script):
    summary = await failed(crew)
    assert (summary["state"], summary["ending"], summary["resume_attempt"]) == ("resuming", "retry_invited", 1)
    await crew.note("meanwhile")
    script.will(*FINISH)
    assert (await resumed(crew))["ending"] == "completed"
    resume = await crew.row(kind="continue")
    assert resume["content"].startswith("[Continue — automatic after an error]")
    assert resume["meta"]["autoResume"] == {"cause": "error", "attempt": 1, "limit": 5}
    assert [line["via"] for line in crew.audit("continue")] == ["error_resume"]
    assert "meanwhile" in script.prompts[1]
    assert await notified(crew) == []


async def test_the_wait_doubles_up_to_600_seconds_and_jitter_adds_up_to_a_quarter(crew):
    await crew.set({"dashboard.resume_backoff_seconds": 200})
    await failed(crew)
    waits = [await wait_of(crew)]
    for crew.clock.jitter in 0, 0, 1:
        await resumed(crew)
        waits.append(await wait_of(crew))
    assert waits == [200, 400, 600, 750]


async def test_a_ladder_that_ran_out_is_resumed_no_sooner_than_the_provider_asked(crew):
    assert (await failed(crew, steps=[["fail", "throttled", 500]]))["ending"] == "transient_give_up"
    assert await wait_of(crew) == 500


@pytest.mark.parametrize("kind", ["auth", "entitlement", "context_overflow", "refusal", "unknown"])
async def test_a_failure_that_a_retry_cannot_mend_notifies_at_once(crew, kind):
    summary = await failed(crew, steps=[["fail", kind, 10]])
    assert await left_alone(crew)
    assert await notified(crew) == [summary["ending"]] == [kind.replace("unknown", "turn_failed")]


async def test_an_agent_that_fails_to_start_twice_is_left_to_a_person(crew):
    await crew.set({"agents.scripted.command": ["no-such-agent"]})
    token = await apps.install(crew)
    await failed(crew)
    summary = await resumed(crew)
    assert (summary["ending"], summary["resume_at"]) == ("session_start_failed", None)
    assert await notified(crew) == ["session_start_failed"]
    assert (await crew.act("continue")).status == 200
    for _ in range(2):
        await failed(crew, "app", token=token)
    assert (await crew.act("continue", "app", token=token)).refusal == (409, "session_start_repeat")


async def test_an_apps_chat_and_a_private_one_are_not_armed(crew):
    await failed(crew, "app", token=await apps.install(crew))
    for name in "incognito", "temporary":
        await crew.create(name, memory_mode=name)
        await failed(crew, name)
    assert [await left_alone(crew, name) for name in ("app", "incognito", "temporary")] == [True] * 3
    assert await notified(crew) == ["retry_invited"] * 3


@pytest.mark.parametrize("how", ["POST stop", "DELETE resume", "POST continue", "send", "close"])
async def test_a_person_who_acts_first_ends_the_countdown_and_is_not_notified(crew, script, how):
    await failed(crew)
    script.will(*FINISH)
    if how == "send":
        await crew.send("instead")
    elif how == "close":
        slot_id = (await crew.summary())["id"]
        await crew.ok("DELETE", "/api/chat/slots/main")
        await crew.ok("POST", f"/api/chat/closed/{slot_id}/reopen")
    else:
        await crew.ok(*how.replace(" ", " /api/chat/slots/main/").split())
    await crew.settled()
    assert await left_alone(crew)
    assert await notified(crew) == []


async def test_of_callers_who_race_with_each_other_and_the_pass_one_wins(crew, script):
    await failed(crew)
    script.will(["wait"])
    presses = [asyncio.create_task(crew.act("continue")) for _ in range(5)]
    crew.clock.skip(30)
    answers = await asyncio.gather(*presses)
    assert len(await crew.rows(kind="continue")) == 1
    assert [answer.status for answer in answers].count(200) + len(await resumes(crew)) == 1
    assert {answer.refusal for answer in answers} <= {(200, None), (409, "slot_running")}


async def test_the_countdown_survives_a_restart(crew):
    await crew.set({"dashboard.resume_backoff_seconds": 600})
    due_at = (await failed(crew))["resume_at"]
    await crew.restart()
    assert (await crew.summary())["resume_at"] == due_at
    await resumed(crew)
    assert (await resumes(crew))[0]["cause"] == "error"


async def test_a_resume_that_is_overdue_by_more_than_a_day_lapses_with_a_notification(crew):
    await failed(crew, "late")
    await crew.set({"dashboard.resume_backoff_seconds": 600})
    await failed(crew)
    await crew.end()
    crew.clock.skip(DAY + 31)
    await crew.start()
    await resumes(crew, at_least=1)
    assert await left_alone(crew, "late")
    assert [(each["kind"], each["slot"]) for each in await crew.notifications()] == [("auto_resume_dropped", "late")]


async def test_trust_still_holds_in_a_turn_that_the_error_pass_resumed(crew, script):
    await failed(crew)
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    script.will(["run_command", True])
    summary = await resumed(crew)
    assert (summary["ending"], summary["mode"]) == ("completed", "trust")


async def test_a_usage_limit_is_resumed_only_with_its_setting_and_at_the_time_that_the_provider_gave(crew, script):
    spent = [["fail", "usage_limit", 2 * DAY]]
    await failed(crew, "unset", spent)
    await crew.set({"dashboard.resume_after_usage_limit": True})
    await failed(crew, "no_time", [["fail", "usage_limit"]])
    await failed(crew, "main", spent)
    assert await wait_of(crew) == 2 * DAY
    script.will(*FINISH)
    assert (await resumed(crew))["ending"] == "completed"
    assert await left_alone(crew, "unset")
    assert await left_alone(crew, "no_time")
    assert await notified(crew) == ["usage_limit"] * 2


@pytest.mark.parametrize(("setting", "progress"), [(True, True), (True, False), (False, True)])
async def test_the_time_limit_is_resumed_only_with_its_setting_and_after_progress(crew, script, setting, progress):
    await crew.set({"dashboard.resume_after_turn_limit": setting, "agent.turn_timeout_minutes": 1})
    if progress:
        await working(crew)
    else:
        script.will(["wait"])
        await crew.send("the request")
        await crew.prompts(1)
    crew.clock.skip(60)
    summary = await crew.reaches("resuming", "failed")
    assert (summary["ending"], summary["state"] == "resuming") == ("turn_timeout", setting and progress)


async def test_a_clock_that_is_set_back_does_not_put_the_resume_off(crew):
    await failed(crew)
    crew.clock.jump(-365 * DAY)
    crew.clock.skip(30)
    await resumes(crew, at_least=1)


async def test_a_clock_that_is_set_forward_brings_the_resume_on_and_ends_no_running_turn(crew, script):
    await working(crew, "running")
    await crew.set({"dashboard.resume_backoff_seconds": 600, LIMIT: 1})
    await failed(crew)
    crew.clock.jump(DAY / 2)
    crew.clock.skip(15)
    await resumes(crew, at_least=1)
    assert (await crew.summary("running"))["state"] == "working"
