"""A run whose agent starts sub-agents lasts until their results have been taken in."""

import pytest
from support import apps
from support.crew import SWITCH_ON
from support.cron import add
from support.delegation import ended, prompt, spawns

FAILS = {"fail": {"message": "it broke"}}
NEVER = {"wait": "never"}
WAITS = {"wait": "go"}


async def waiting(crew, survey, token=..., **fields):
    """A job in the chat `main`, whose turn is over and whose sub-agent takes those steps."""
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    crew.script.then(*survey, match="You are a sub-agent").then(spawns("survey"), "sent out", match="Write the report")
    job = await add(crew, token, slot="main", **fields)
    await job.start()
    await prompt(crew, "You are a sub-agent")
    await crew.settled()
    return job


async def test_the_synthesis_is_the_result_of_each_run_that_waited_for_it_and_none_overlaps(crew, script):
    await crew.create("inbox")
    first = await waiting(crew, [WAITS, "42"], deliver_to="inbox")
    assert (await first.start())["reason"] == "overlap"
    script.then("there are 42", match="[Synthesis").then(spawns("count"), "sent out", match="Count them")
    second = await add(crew, slot="main", message="Count them")
    await second.start()
    await crew.settled()
    script.open("go")
    for run in (await first.ended(2))[0], (await second.ended())[0]:
        assert (run["status"], run["output"]) == ("ok", "there are 42")
    assert [row["content"] for row in await crew.rows("inbox")] == ["there are 42"]


async def test_stop_ends_a_run_that_waits_and_a_later_synthesis_does_not_take_it_up(crew):
    job = await waiting(crew, [NEVER])
    await crew.ok("POST", f"{job.path}/stop")
    assert await job.outcomes() == [("stopped", "stopped")]
    await crew.act("plan", body={"stages": ["dig"]})
    await prompt(crew, "[Plan")
    assert await job.outcomes() == [("stopped", "stopped")]


@pytest.mark.parametrize(
    ("settings", "outcome"), [({}, ("error", "gateway_restart_interruption")), (SWITCH_ON, ("ok", ""))]
)
async def test_a_restart_cuts_a_run_that_waits_as_it_cuts_any_other(crew, settings, outcome):
    job = await waiting(crew, [NEVER])
    await crew.restart(settings)
    await job.ended()
    assert await job.outcomes() == [outcome]


async def test_a_run_fails_when_its_results_go_with_another_message(crew, script):
    job = await waiting(crew, [WAITS, "42"])
    script.then(FAILS, match="a question")
    await crew.chat("a question")
    script.open("go")
    await ended(crew, 1)
    await crew.send("once more")
    assert await job.outcomes() == [("error", "no_synthesis")]


async def test_an_app_gets_no_result_from_a_chat_that_has_been_linked(crew, script):
    token = await apps.install(crew, cron=True, spawn=True)
    job = await waiting(crew, [WAITS, "42"], token)
    script.then(WAITS, "done", match="long task")
    await crew.send("long task")
    queued = await add(crew, token, slot="main", message="What was said?")
    await queued.start()
    await crew.link_elsewhere()
    assert (await crew.read())["queue"] == []
    script.open("go")
    assert "42" in await prompt(crew, "[Synthesis")
    assert [run["output"] for run in await job.ended()] == [""]
    assert await queued.outcomes() == [("skipped", "chat_gone")]
    assert (await crew.request("GET", "/api/spawn/1", token=token)).refusal == (404, "subagent_not_found")
    assert await crew.ok("GET", "/api/spawn", token=token) == {"agents": []}
