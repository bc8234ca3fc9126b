"""A job's runs: its chat, its result, its skips and its failures."""

import pytest
from support.crew import until
from support.cron import HOUR, add, set_clock

ASKS = {"tool": "rm -r build", "ask": True}
RESUMING = {"dashboard.resume_interrupted_turns": True}


async def kinds(crew):
    return [notification["kind"] for notification in await crew.notifications()]


async def test_a_job_works_in_its_own_chat_and_tells_another_what_it_said(crew, script):
    await crew.create()
    script.then("3 moved to Done")
    job = await add(crew, deliver_to="main")
    await job.come_due()
    [run] = await job.ended()
    assert (run["status"], run["output"], run["delivery"]) == ("ok", "3 moved to Done", "delivered")
    [listed] = (await crew.ok("GET", "/api/crons"))["jobs"]
    assert (listed["every_secs"], listed["last_status"], listed["last_run_ts"]) == (HOUR, "ok", run["started_ts"])
    assert [row["content"] for row in await crew.rows(listed["chat"])] == ["Write the report", "3 moved to Done"]
    assert (await crew.ok("GET", "/api/status"))["cron_jobs"] == 1
    await crew.chat("What is new?")
    assert '[Background context from "cron: Report"]\n3 moved to Done' in script.prompts[-1]


async def test_runs_never_overlap_and_equal_skips_share_an_entry(crew, script):
    script.then({"wait": "go"}, "done")
    job = await add(crew, every=60)
    await job.come_due()
    await crew.prompts(1)
    await job.come_due()
    await job.come_due()
    script.open("go")
    run, skip = await job.ended(3)
    assert (run["status"], skip["reason"], skip["times"]) == ("ok", "overlap", 2)
    assert len(script.prompts) == 1


async def test_stop_takes_a_queued_run_out_and_later_ones_are_skipped_until_a_person_sends(crew, script):
    script.then({"wait": "never"})
    await crew.send("long task")
    await crew.prompts(1)
    job, reminder = await add(crew, slot="main"), await add(crew, slot="main", at=crew.clock.now() + 60)
    assert (await job.start())["status"] == "queued"
    await crew.act("stop")
    await crew.settled()
    await job.come_due()
    assert await job.outcomes() == [("skipped", "chat_stopped")] * 2
    await reminder.ended()
    assert await kinds(crew) == ["cron_skipped"]
    await crew.chat("go on")
    assert len(script.prompts) == 2
    assert (await job.run())["status"] == "ok"


async def test_a_one_off_in_a_queue_follows_an_edit_and_is_not_dropped_in_silence(crew, script):
    async def queued():
        return [item["content"] for item in (await crew.read())["queue"]]

    script.then({"wait": "never"})
    await crew.send("long task")
    job = await add(crew, slot="main", at=crew.clock.now() + HOUR)
    await job.come_due()
    await job.edit(message="Write it in French")
    assert await until(queued) == ["Write it in French"]
    await crew.act("stop")
    assert await job.outcomes() == [("skipped", "withdrawn"), ("skipped", "chat_stopped")]
    assert await kinds(crew) == ["cron_skipped"]


async def test_seconds_are_taken_as_programs_and_command_lines_write_them(crew):
    assert (await (await add(crew, at="4000000000")).read())["at_ts"] == 4_000_000_000
    job = await add(crew, every=3600.0)
    assert (await job.read())["schedule"] == "Every hour"
    assert (await crew.request("PATCH", job.path, {"every": 1.5})).refusal == (400, "invalid_field")


async def test_closing_its_stopped_chat_does_not_start_a_job_again(crew, script):
    script.then({"wait": "never"})
    job = await add(crew)
    await job.start()
    chat = (await job.read())["chat"]
    await crew.ok("POST", f"{job.path}/stop")
    await job.ended()
    assert await job.outcomes() == [("stopped", "stopped")]
    await crew.ok("DELETE", f"/api/chat/slots/{chat}")
    assert (await job.read())["next_run_ts"] is None
    assert await kinds(crew) == []


async def test_a_queued_run_ends_with_its_message_its_job_or_its_chat(crew, script):
    script.then({"wait": "never"})
    await crew.send("long task")
    job = await add(crew, slot="main", mode="trust")
    await job.start()
    await crew.ok("DELETE", f"/api/chat/slots/main/queue/{(await crew.read())['queue'][0]['id']}")
    await job.start()
    await job.edit(mode="normal")
    assert (await crew.read())["queue"] == []
    await job.start()
    await crew.ok("DELETE", "/api/chat/slots/main")
    await crew.create()
    await job.start()
    skips = [("skipped", reason) for reason in ("unqueued", "withdrawn", "chat_gone")]
    assert await job.outcomes() == [*skips, ("error", "chat_gone")]
    assert await crew.rows() == []


async def test_a_run_has_the_mode_that_its_job_declares_and_not_the_chats(crew, script):
    await crew.create()
    script.then(ASKS, "done", keep=True)
    job = await add(crew, slot="main", mode="trust")
    assert (await job.run())["status"] == "ok"
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    await job.edit(mode="")
    await job.start()
    await crew.reaches("needs_approval")


async def test_repeated_failure_notifies_once_and_backs_off_until_a_success(crew, tmp_path):
    job = await add(crew, command=f"test -e {tmp_path}/mended", every=60)
    waits = []
    for _ in range(4):
        await job.come_due()
        await until(lambda: finished(job))
        waits.append(round(((await job.read())["next_run_ts"] - crew.clock.now()) / 60))
    assert waits == [1, 3, 5, 9]
    set_clock(crew, crew.clock.now() + 61)
    await until(lambda: backing_off(job))
    [notification] = await crew.notifications()
    assert (notification["body"], notification["url"]) == ("The command failed.\nExit status 1.", f"/cron/{job.id}")
    (tmp_path / "mended").touch()
    await job.run()
    assert (await job.read())["next_run_ts"] <= crew.clock.now() + 60
    (tmp_path / "mended").unlink()
    await job.run()
    assert await kinds(crew) == ["cron_failed"] * 2


async def finished(job):
    return not (await job.read())["running"]


async def backing_off(job):
    return (await job.outcomes())[-1] == ("skipped", "backoff")


async def test_runs_count_toward_the_spend_cap_which_notifies_once_for_all_jobs(crew, script):
    await crew.set({"spend.daily_unattended_turns": 1})
    reasons = [(await (await add(crew)).run())["reason"] for _ in range(3)]
    assert reasons == ["", "spend_limit", "spend_limit"]
    assert len(script.prompts) == 1
    assert await kinds(crew) == ["spend_limit"]


@pytest.mark.slow
async def test_a_run_cut_by_a_kill_is_resumed_and_delivered_once(real_crew, script):
    real_crew.configure(RESUMING | {"dashboard.resume_settle_seconds": 0})
    crew = await real_crew.start()
    await crew.create()
    script.then({"wait": "never"}).then("all done")
    job = await add(crew, deliver_to="main")
    await job.start()
    await crew.prompts(1)
    await crew.restart()
    assert [(run["status"], run["output"]) for run in await job.ended()] == [("ok", "all done")]
    assert [row["content"] for row in await crew.rows()] == ["all done"]


async def test_a_cut_run_fails_aloud_and_a_persons_resume_finishes_it(crew, script):
    script.then({"wait": "never"})
    job = await add(crew)
    await job.start()
    await crew.prompts(1)
    await crew.restart()
    assert await job.outcomes() == [("error", "gateway_restart_interruption")]
    assert await kinds(crew) == ["cron_failed"]
    await crew.act("continue", (await job.read())["chat"])
    await job.ended()
    assert await job.outcomes() == [("ok", "")]


async def test_a_catch_up_at_boot_waits_behind_the_chats_own_resume(crew, script):
    await crew.set(RESUMING)
    script.then({"wait": "never"})
    await crew.send("long task")
    await crew.prompts(1)
    job = await add(crew, slot="main")
    await crew.end()
    crew.clock.jump(HOUR + 100)
    await crew.start()
    await job.ended()
    assert "automatic after a restart" in script.prompts[1]
    assert script.prompts[2].endswith("Write the report")


async def test_results_wait_while_the_chat_holds_all_the_notes_that_it_can(crew, script, tmp_path):
    script.then({"wait": "never"})
    await crew.send("long task")
    for number in range(10):
        await crew.note(f"note {number}")
    job = await add(crew, command=f"echo x >> {tmp_path}/runs; wc -l < {tmp_path}/runs | tr -d ' '", deliver_to="main")
    assert [(await job.run())["delivery"] for _ in range(2)] == ["waiting"] * 2
    await crew.act("stop")
    await crew.row(kind="note", holding="2")
    await until(lambda: all_delivered(job))
    assert [row["content"] for row in await crew.rows(kind="note")][9:] == ["note 9", "1", "2"]


async def all_delivered(job):
    return all(run["delivery"] == "delivered" for run in await job.history())


async def test_a_result_whose_chat_is_gone_stays_in_the_history_and_notifies_once(crew):
    await crew.create()
    job = await add(crew, command="echo disk is full", deliver_to="main")
    await crew.ok("DELETE", "/api/chat/slots/main")
    runs = [await job.run(), await job.run()]
    assert [(run["delivery"], run["output"]) for run in runs] == [("undelivered", "disk is full")] * 2
    [notification] = await crew.notifications()
    assert notification["body"].endswith("disk is full")


async def test_a_result_too_long_for_a_note_says_where_the_rest_is(crew, script):
    await crew.create()
    script.then("word " * 10_000)
    job = await add(crew, deliver_to="main")
    await job.run()
    note = (await crew.row(kind="note"))["content"]
    assert len(note) == 40_000
    assert note.endswith(f"The whole result is in the chat cron-{job.id}.")


async def test_the_history_keeps_nothing_of_a_private_or_erased_chat(crew):
    await crew.create("secret", memory_mode="incognito")
    await crew.create()
    private, ordinary = await add(crew, slot="secret"), await add(crew, slot="main")
    assert [(await job.run())["output"] for job in (private, ordinary)] == ["", "ok"]
    await crew.ok("DELETE", "/api/chat/slots/main")
    [closed] = await crew.ok("GET", "/api/chat/closed")
    await crew.ok("DELETE", f"/api/chat/closed/{closed['id']}")
    assert (await ordinary.history())[0]["output"] == ""


async def test_the_history_keeps_the_last_hundred(crew):
    await crew.create()
    job = await add(crew, slot="main")
    await crew.ok("DELETE", "/api/chat/slots/main")
    ids = [(await job.start())["id"] for _ in range(103)]
    assert [run["id"] for run in await job.history()] == ids[3:]
    assert (await crew.ok("GET", f"{job.path}/history?limit=1"))["total"] == 100
