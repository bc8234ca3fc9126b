"""Tokens and cost per turn, and the daily caps on work that no person started."""

import pytest
from support import apps


def usage(cost, **tokens):
    return {"usage": {"used": 1, "size": 2, "cost": cost, **tokens}}


async def test_a_turn_is_charged_what_the_session_has_cost_since_the_last(crew, script):
    per_request = {"usage": {"inputTokens": 7, "cachedReadTokens": 3, "outputTokens": 1, "totalTokens": 11}}
    empty = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": ""}, "_meta": per_request}
    script.then("a", usage(0.25, input=100, output=20)).then("b", usage(1.0), {"update": empty}, {"update": empty})
    await crew.chat("one")
    await crew.chat("two")
    spent = await crew.ok("GET", "/api/chat/slots/main/spend")
    assert [(turn["input_tokens"], turn["output_tokens"], turn["usd"]) for turn in [*spent["turns"], spent]] == [
        (100, 20, 0.25),
        (20, 2, 0.75),
        (120, 22, 1.0),
    ]
    assert (await crew.ok("GET", "/api/spend"))["turns"] == 0


@pytest.mark.parametrize(
    ("cap", "steps"),
    [
        ({"spend.daily_unattended_turns": 1}, ["a"]),
        ({"spend.daily_unattended_usd": 2}, [usage(2.5), {"wait": "never"}]),
    ],
    ids=["turns", "cost"],
)
async def test_a_cap_ends_unattended_work_for_a_day_but_never_a_persons(stopped_crew, script, cap, steps):
    stopped_crew.configure(cap)
    crew = await stopped_crew.start()
    token = await apps.install(crew)

    async def unattended(message):
        await crew.ok("POST", "/api/chat?ws=1", {"message": message, "slot": "main"}, token=token)
        return (await crew.settled())[-1]["meta"].get("kind")

    script.then(*steps)
    assert await unattended("first") == (None if steps == ["a"] else "spend_limit")
    assert [await unattended("refused") for _ in range(2)] == ["spend_limit"] * 2
    assert len(script.prompts) == 1
    assert [each["kind"] for each in await crew.notifications()] == ["spend_limit"]
    assert (await crew.chat("a person"))[-1]["content"] == "ok"
    crew.clock.jump(86_460)
    token = await apps.install(crew)
    assert await unattended("next day") is None
