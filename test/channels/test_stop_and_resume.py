"""`!stop` in every phase, and what a thread is told of failures and resumes."""

import asyncio

from channels.steps import (
    connected,
    drained,
    in_state,
    only_chat,
    quick_on_discord,
    quick_on_slack,
    skip_to_the_next_sign_in,
)
from support import cron
from support.crew import SWITCH_ON, until


async def cut_by_a_restart(crew, fake, script):
    """Leaves the gateway down, with a linked chat's turn open."""
    await crew.set(SWITCH_ON)
    script.then({"wait": "never"})
    await fake.say("a long task")
    slot = await only_chat(crew, fake)
    await crew.prompts(1)
    await crew.end()
    await until(lambda: not fake.sockets)
    return slot


@quick_on_slack
async def test_stop_ends_a_running_turn_and_resume_goes_on(crew, fake, script):
    script.then({"tool": "ls", "ask": True}).then("finished")
    await fake.say("work")
    approval = await fake.post("Approval needed")
    await fake.say("! Stop.")
    await fake.post("Stopped.")
    assert "No longer needed" in approval.text
    await fake.say("!resume")
    await fake.post("finished")
    assert [text.replace("*", "") for text in fake.texts()[1:]] == [
        "Stopped.",
        f"Resumed by Ada on {fake.title}",
        "finished",
    ]
    assert crew.audit("stop")[0]["caller"] == f"person:{fake.name}:Ada"


async def test_a_stop_typed_while_the_gateway_was_down_comes_before_the_boot_pass(crew, fake, script):
    slot = await cut_by_a_restart(crew, fake, script)
    await fake.say("one more thing")
    await fake.say("!stop")
    fake.slow_history, reads = asyncio.Event(), fake.history_reads
    await crew.start()
    await until(lambda: fake.history_reads > reads)
    await crew.chat("another chat works meanwhile", "other")
    assert (await crew.summary(slot))["state"] == "resuming"
    fake.slow_history.set()
    await crew.reaches("stopped", slot=slot)
    assert not any("Resumed" in text for text in await drained(fake))
    assert script.prompts == ["a long task", "another chat works meanwhile"]


@quick_on_discord
async def test_after_a_restart_the_thread_hears_of_the_cut_the_dropped_trust_and_the_resume(crew, fake, script):
    await fake.say("!new")
    await crew.ok("POST", "/api/chat/mode", {"slot": await only_chat(crew, fake), "mode": "trust"})
    await cut_by_a_restart(crew, fake, script)
    script.then("finished")
    await crew.start()
    await fake.post("finished")
    _, cut, trust, resumed, _ = fake.texts()
    assert cut.startswith("The app restarted during this turn.\nIt will resume automatically")
    assert "To turn Trust back on, choose it in the dashboard" in trust
    assert resumed.endswith("after the app restarted · attempt 1 of 5")


@quick_on_slack
async def test_an_outage_holds_the_boot_pass_for_only_a_minute(crew, fake, script):
    slot = await cut_by_a_restart(crew, fake, script)
    fake.down = True
    await crew.start()
    await in_state(crew, fake, "reconnecting")
    assert (await crew.summary(slot))["state"] == "resuming"
    crew.clock.skip(61)
    await crew.prompts(2)


@quick_on_discord
async def test_stop_cancels_a_backoff(crew, fake, script):
    await crew.set(SWITCH_ON)
    script.then({"exit": 1})
    await fake.say("work")
    failure = await fake.post("It will resume automatically")
    await fake.say("!stop")
    await fake.post("Stopped.")
    assert "Send `!resume` to go on" in failure.text
    crew.clock.skip(700)
    await connected(crew, fake)
    await drained(fake)
    assert (await crew.summary(await only_chat(crew, fake)))["resume_at"] is None
    assert script.prompts == ["work"]


@quick_on_slack
async def test_a_stop_at_the_instant_of_a_failure_leaves_nothing_armed(crew, fake, script):
    await crew.set(SWITCH_ON)
    script.then({"wait": "fail"}, {"exit": 1})
    await fake.say("work")
    await crew.prompts(1)
    script.open("fail")
    await fake.say("!stop")
    await fake.post("Stopped.")
    slot = await only_chat(crew, fake)
    await crew.settled(slot)
    summary = await crew.summary(slot)
    assert (summary["state"], summary["resume_at"]) == ("stopped", None)


@quick_on_discord
async def test_the_pause_is_posted_and_a_message_from_the_thread_resets_the_budget(crew, fake, script):
    await crew.set(SWITCH_ON | {"dashboard.resume_retry_limit": 1, "dashboard.resume_backoff_seconds": 1})
    script.then({"exit": 1}, keep=True)
    await fake.say("work")
    assert "Send `!resume` or send a message" in (await fake.post("Automatic resume is paused")).text
    await crew.set({"dashboard.resume_backoff_seconds": 600})
    await fake.say("try again")
    summary = await crew.reaches("resuming", slot=await only_chat(crew, fake))
    assert summary["resume_attempt"] == 1


@quick_on_discord
async def test_a_stop_typed_while_the_machine_slept_comes_before_a_resume(crew, fake, script):
    await crew.set(SWITCH_ON | {"dashboard.resume_backoff_seconds": 600})
    script.then({"exit": 1})
    await fake.say("work")
    await fake.post("It will resume automatically")
    fake.go_silent()
    slot = await only_chat(crew, fake)  # Meanwhile a heartbeat that was on its way arrives, before the sleep.
    await fake.say("!stop")
    crew.clock.jump(3600)
    await skip_to_the_next_sign_in(crew, fake)
    await crew.reaches("stopped", slot=slot)
    assert await crew.rows(slot, kind="continue") == []


@quick_on_slack
async def test_what_was_typed_before_a_stop_in_the_dashboard_and_arrives_after_it_restarts_nothing(crew, fake, script):
    slot = await cut_by_a_restart(crew, fake, script)
    await fake.say("one more thing")
    await fake.say("!resume")
    fake.slow_history = asyncio.Event()
    crew.clock.skip(1)
    await crew.start()
    await crew.act("stop", slot)
    fake.slow_history.set()
    await drained(fake)
    summary = await crew.summary(slot)
    assert (summary["state"], summary["queue_depth"]) == ("stopped", 1)
    assert sum("stopped after you wrote" in text for text in fake.texts()) == 2
    await fake.say("!resume")
    assert (await crew.prompts(3))[-1].endswith("one more thing")


@quick_on_slack
async def test_a_stop_typed_while_the_gateway_was_down_comes_before_a_cron_run(crew, fake, script):
    await fake.say("!new")
    slot = await only_chat(crew, fake)
    job = await cron.add(crew, slot=slot)
    await crew.end()
    await until(lambda: not fake.sockets)
    await fake.say("!stop")
    fake.slow_history = asyncio.Event()
    crew.clock.skip(cron.HOUR)
    await crew.start()
    await crew.row(slot, holding="Write the report")
    await crew.chat("another chat works meanwhile", "other")
    fake.slow_history.set()
    await job.ended()
    assert script.prompts == ["another chat works meanwhile"]


async def test_stop_does_not_wait_for_an_earlier_download_and_that_message_does_not_undo_it(crew, fake, script):
    script.then({"wait": "never"})
    await fake.say("work")
    await crew.prompts(1)
    slot = await only_chat(crew, fake)
    fake.serving_files.clear()
    await fake.say("and this", files={"list.txt": b"buy milk"})
    await fake.say("!stop")
    await crew.reaches("stopped", slot=slot)
    script.then({"wait": "never"})
    fake.serving_files.set()
    await fake.post("stopped after you wrote")
    assert [each["content"] for each in (await crew.read(slot))["queue"]] == ["and this"]
    await fake.say("!status")
    await fake.post("is stopped")
    assert (len(script.prompts), len(crew.audit("stop"))) == (1, 1)


@quick_on_slack
async def test_stop_in_an_idle_chat_keeps_a_message_whose_files_are_on_their_way_from_the_agent(crew, fake, script):
    await fake.say("hello")
    await crew.prompts(1)
    await crew.settled(slot := await only_chat(crew, fake))
    fake.serving_files.clear()
    await fake.say("delete these", files={"list.txt": b"a"})
    await fake.say("!stop")
    await crew.reaches("stopped", slot=slot)
    fake.serving_files.set()
    await fake.post("stopped after you wrote")
    assert ([each["content"] for each in (await crew.read(slot))["queue"]], len(script.prompts)) == (
        ["delete these"],
        1,
    )


@quick_on_slack
async def test_stop_passes_a_second_download_once_the_first_message_has_started_the_chat(crew, fake, script):
    script.then({"wait": "never"})
    first = fake.serving_files
    first.clear()
    await fake.say("delete these", files={"a.txt": b"a"})
    await until(lambda: fake.downloads)
    fake.serving_files = asyncio.Event()
    await fake.say("and these", files={"b.txt": b"b"})
    await fake.say("!stop")
    first.set()
    await crew.reaches("stopped", slot=await only_chat(crew, fake))
    fake.serving_files.set()
    await fake.post("stopped after you wrote")


@quick_on_slack
async def test_stop_does_not_wait_for_a_download_of_the_catch_up(crew, fake, script):
    script.then({"wait": "never"})
    await fake.say("work")
    await crew.prompts(1)
    slot = await only_chat(crew, fake)
    fake.serving_files.clear()
    fake.down = True
    await fake.hang_up()
    await in_state(crew, fake, "reconnecting")
    await fake.say("and this", files={"list.txt": b"buy milk"})
    await fake.say("!stop")
    fake.down = False
    await crew.reaches("stopped", slot=slot)
    fake.serving_files.set()
    await fake.post("stopped after you wrote")


@quick_on_slack
async def test_stop_behind_a_new_chats_download_leaves_the_old_chat_working(crew, fake, script):
    script.then({"wait": "never"})
    await fake.say("work")
    await crew.prompts(1)
    old = await only_chat(crew, fake)
    fake.serving_files.clear()
    await fake.say("!new other task", files={"list.txt": b"buy milk"})
    await fake.say("!stop")
    await until(lambda: fake.downloads)
    fake.serving_files.set()
    (stop,) = await until(lambda: crew.audit("stop"))
    assert stop["slot"] != old
    assert (await crew.summary(old))["state"] == "working"
