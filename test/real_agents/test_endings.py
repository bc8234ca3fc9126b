"""Each real agent, with its own retries as they are by default, meets each failure of its model."""

import asyncio

import pytest
from support.mock_model import Drop, Fail, Unfinished

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

AT_ONCE = 8
CASES = {
    "dropped": ([Drop()], "transient_give_up"),
    "500": ([Fail("server")], "transient_give_up"),
    "429": ([Fail("throttled", retry_after=7)], "transient_give_up"),
    "401": ([Fail("auth")], "auth"),
    "overflow": ([Fail("overflow")], "context_overflow"),
    "no-model": ([Fail("unknown_model")], "entitlement"),
    "quota": ([Fail("quota")], "usage_limit"),
    "unfinished": (["The answer begins ", Unfinished()], "transient_give_up"),
}
# Its silent retries can outlast the stall watchdog, and then the cause is never told.
SILENT = {("qwen", "429"), ("qwen", "quota"), ("qwen", "dropped")}


async def test_each_failure_gets_its_ending_and_none_of_its_words_become_the_models(stopped_crew, name, agent, model):
    stopped_crew.configure(agent.settings | {"agent.idle_minutes": 1})
    crew = await stopped_crew.start()
    room = asyncio.Semaphore(AT_ONCE)

    async def meet(case, steps):
        model.on(lambda request: f"case-{case}." in request.text, *steps)
        async with room:
            began = crew.clock.monotonic()
            async with crew.socket() as socket:
                await crew.send(f"case-{case}.", case)
                while (await crew.read(case))["running"]:
                    while (await socket.receive_json())["type"] != "chat_done":
                        pass
            rows = await crew.rows(case)
            await crew.act("stop", case)
        asked = sum(f"case-{case}." in request.text for request in model.requests)
        ending = rows[-1]["meta"].get("kind")
        print(
            f"{name} {case}: {ending}, {asked} requests, {crew.clock.monotonic() - began:.0f} s: {rows[-1]['content']}"
        )
        return ending, {row["content"] for row in rows if row["role"] == "assistant"}

    seen = await asyncio.gather(*(meet(case, steps) for case, (steps, _) in CASES.items()))
    for (case, (steps, expected)), (ending, said) in zip(CASES.items(), seen, strict=True):
        assert ending == expected or (ending == "retry_invited" and (name, case) in SILENT), case
        assert said == {step for step in steps if isinstance(step, str)}, case
