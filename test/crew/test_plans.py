"""Plans: stages in order, what halts them, and the notes that wait for their end."""

import json

import pytest
from support import apps
from support.crew import SWITCH_ON, until
from support.delegation import kinds, plan, plan_reaches, prompt, run_plan, spawn, spawns

FAILS = {"fail": {"message": "it broke"}}
DIES = {"exit": 1}
WAITS = {"wait": "go"}


def stages_asked(script):
    """The number of the stage that each prompt is for, or None."""
    return [int(text.rpartition("— stage ")[2].split()[0]) if "— stage " in text else None for text in script.prompts]


async def test_stages_run_in_order_one_turn_each_and_clients_follow_their_progress(crew):
    async with crew.socket() as socket:
        await run_plan(crew, "dig", "plant", title="Garden")
        seen = []
        while not seen or seen[-1][0] != "completed":
            if (frame := await socket.receive_json())["type"] == "plan":
                seen.append((frame["data"]["plan"]["state"], frame["data"]["plan"]["finished"]))
    assert seen == [("running", 0), ("running", 1), ("completed", 2)]
    assert [text.split("\n")[:2] for text in crew.script.prompts] == [
        ['[Plan — stage 1 of 2 of "Garden"]', "dig"],
        ['[Plan — stage 2 of 2 of "Garden"]', "plant"],
    ]
    assert [(n["kind"], n["title"]) for n in await crew.notifications()] == [("plan_finished", "Garden")]


async def test_a_message_waits_for_the_end_of_the_plan(crew, script):
    script.then(WAITS, "dug")
    await run_plan(crew, "dig", "plant")
    assert (await crew.send("and water"))["queued"]
    script.open("go")
    await crew.prompts(3)
    assert stages_asked(script) == [1, 2, None]


async def test_a_note_during_stage_one_reaches_only_the_next_message_across_a_kill(real_crew, script):
    real_crew.configure(SWITCH_ON)
    crew = await real_crew.start()
    script.then(WAITS, "dug").then(spawns("survey"), {"wait": "never"}, match="plant")
    script.then({"wait": "never"}, match="survey")
    await run_plan(crew, "dig", "plant", "water")
    await crew.note("frost tonight")
    script.open("go")
    await prompt(crew, "survey")
    await crew.restart()
    await plan_reaches(crew, "completed")
    order = [kind for kind in await kinds(crew) if kind in ("stage", "continue", "synthesis", "note")]
    assert order == ["stage", "stage", "continue", "synthesis", "stage", "note"]
    assert "Outcome: interrupted." in await prompt(crew, "[Synthesis")
    assert not [text for text in script.prompts if "frost" in text]
    await crew.chat("how did it go?")
    assert "frost tonight" in script.prompts[-1]


async def test_with_the_switch_off_a_restart_pauses_it_at_its_stage_and_resume_goes_on(crew, script):
    script.then("dug").then("half ", {"wait": "never"})
    await run_plan(crew, "dig", "plant", "water")
    await crew.prompts(2)
    await crew.note("frost tonight")
    await crew.restart()
    found = await plan(crew)
    assert (found["state"], found["reason"], found["finished"]) == ("paused", "gateway_restart_interruption", 1)
    assert (await kinds(crew))[-1] == "note"
    assert len(await crew.notifications()) == 1
    assert (await crew.act("continue")).status == 200
    await plan_reaches(crew, "completed")
    assert stages_asked(script) == [1, 2, 2, 3]
    assert not [text for text in script.prompts if "frost" in text]


async def test_a_failed_stage_pauses_it_and_after_a_message_the_stage_is_begun_again(crew, script):
    script.then(FAILS)
    await run_plan(crew, "dig", "plant")
    assert (await plan_reaches(crew, "paused"))["reason"] == "turn_failed"
    assert "it broke" in (await crew.notifications())[0]["body"]
    await crew.chat("use the other spade")
    assert (await plan(crew))["state"] == "paused"
    await crew.act("plan/resume")
    await plan_reaches(crew, "completed")
    assert stages_asked(script) == [1, None, 1, 2]
    assert "begun before" in script.prompts[2]


async def test_with_the_switch_on_it_keeps_running_and_its_notes_through_an_error(crew, script):
    await crew.set(SWITCH_ON)
    script.then(DIES)
    await run_plan(crew, "dig", "plant")
    await crew.reaches("resuming")
    assert (await crew.note("frost tonight"))["visibleDeferred"]
    crew.clock.skip(31)
    await plan_reaches(crew, "completed")
    assert stages_asked(script) == [1, 1, 2]
    assert (await kinds(crew))[-1] == "note"


@pytest.mark.slow
async def test_a_pause_lets_the_stage_finish_and_the_queue_through(crew, script):
    script.then(WAITS, "dug")
    await run_plan(crew, "dig", "plant")
    await crew.note("frost tonight")
    await crew.send("one question")
    await crew.act("plan/pause")
    script.open("go")
    assert "frost tonight" in await prompt(crew, "one question")
    await crew.act("plan/resume")
    await plan_reaches(crew, "completed")
    assert stages_asked(script) == [1, None, 2]


async def test_a_stages_time_limit_times_it_out_whatever_the_switch_says(crew, script):
    await crew.set(SWITCH_ON | {"dashboard.resume_after_turn_limit": True})
    script.then("digging ", {"wait": "never"})
    await run_plan(crew, "dig", "plant", stage_minutes=2)
    await crew.note("frost tonight")
    await crew.row(role="assistant")
    crew.clock.skip(121)
    await plan_reaches(crew, "timed_out")
    assert (await kinds(crew))[-2:] == ["turn_timeout", "note"]
    assert (await crew.summary())["resume_at"] is None
    await crew.act("plan/resume")
    await plan_reaches(crew, "completed")
    assert stages_asked(script) == [1, 1, 2]


@pytest.mark.slow
async def test_cancelling_a_paused_plan_stops_the_synthesis_of_its_stage(crew, script):
    script.then({"wait": "never"}, match="[Synthesis").then(WAITS, "dug", match="dig")
    await run_plan(crew, "dig", "plant")
    await spawn(crew, "survey")
    await crew.act("plan/pause")
    script.open("go")
    await prompt(crew, "[Synthesis")
    await crew.act("plan/cancel")
    await crew.reaches("stopped")


async def test_stages_count_toward_the_cap_on_unattended_work(crew):
    await crew.set({"spend.daily_unattended_turns": 1})
    await run_plan(crew, "dig", "plant", "water")
    found = await plan_reaches(crew, "paused")
    assert (found["reason"], found["finished"], len(crew.script.prompts)) == ("spend_limit", 1, 1)


async def test_only_a_person_starts_a_proposal_and_only_the_one_that_they_read(crew, script):
    token = await apps.install(crew)
    proposals = [{"mcp": "propose_plan", "arguments": {"stages": [stage]}} for stage in ("dig", "burn")]
    script.then(proposals[0], WAITS, proposals[1], "proposed")
    await crew.ok("POST", "/api/chat?ws=1", {"message": "plan it", "slot": "main"}, token=token)
    read = await plan_reaches(crew, "proposed")
    script.open("go")
    await crew.settled()
    assert (await crew.act("plan/start", token=token)).refusal == (403, "owner_only")
    assert (await crew.act("plan/resume", token=token)).refusal == (409, "plan_wrong_state")
    assert (await crew.act("plan/start", body={"id": read["id"]})).refusal == (409, "plan_replaced")
    assert len(script.prompts) == 1
    await crew.act("plan/start")
    assert (await plan_reaches(crew, "completed"))["stages"] == ["burn"]


async def test_a_bad_plan_is_refused_with_its_cause_and_leaves_the_one_under_way(crew, script):
    await crew.create()
    assert (await crew.act("plan/pause")).refusal == (404, "plan_not_found")
    script.then({"wait": "never"})
    first = await run_plan(crew, "dig")
    for body, refusal in [
        ({"stages": []}, (400, "invalid_field")),
        ({"stages": " \n"}, (400, "invalid_field")),
        ({"stages": ["dig", " "]}, (400, "empty_content")),
        ({"stages": ["x" * 10_001]}, (400, "content_too_long")),
        ({"stages": "dig" + "\n" * 10_001}, (400, "content_too_long")),
        ({"stages": " " * 11_000 + "dig"}, (400, "content_too_long")),
        ({"stages": ["dig"] * 101}, (400, "invalid_field")),
        ({"stages": ["dig"], "stage_minutes": 0}, (400, "invalid_field")),
        ({"stages": ["plant"]}, (409, "plan_under_way")),
    ]:
        assert (await crew.act("plan", body=body)).refusal == refusal
    assert await plan(crew) == first


@pytest.mark.slow
async def test_the_command_reads_a_list_as_people_save_it(real_crew, script):
    crew = await real_crew.start()
    script.then({"wait": "never"})
    steps = "\ufeff1. Dig\r\n   two feet deep\r\n\r\n- [ ] Plant\r\nWater\r\n".encode()
    status, out, _ = await crew.cli("plan", "run", "main", "--json", stdin=steps)
    assert (status, json.loads(out)["plan"]["stages"]) == (0, ["Dig\ntwo feet deep", "Plant", "Water"])
    await until(lambda: script.prompts)
    status, out, _ = await crew.cli("plan", "cancel", "main")
    assert (status, out.splitlines()[0]) == (0, "Dig: cancelled, 0 of 3 stages done")
