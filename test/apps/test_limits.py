"""Each app and note-only token has limits of its own, and the owner has none."""

import asyncio
import contextlib

import aiohttp
import pytest
from support import apps

NOTE = "/api/chat/slots/main/note"


async def test_a_flood_gets_429_and_nobody_else_does(crew):
    await crew.set({"apps.requests_per_second": 1})
    board, other = await apps.install(crew), await apps.install(crew, "other")
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=board)
    noting = (await crew.act("note-token")).json["token"]
    for token in board, noting:
        before = len(await crew.rows())
        flood = await asyncio.gather(*(crew.request("POST", NOTE, {"content": "x"}, token=token) for _ in range(40)))
        refused = [answer for answer in flood if answer.status != 200]
        assert {(each.refusal, each.headers["Retry-After"]) for each in refused} == {((429, "rate_limited"), "1")}
        assert len(await crew.rows()) - before == 40 - len(refused) >= 8
    await crew.ok("GET", "/api/status", token=other)
    await asyncio.gather(*(crew.note("the owner's") for _ in range(40)))
    crew.clock.skip(1)
    await crew.ok("POST", NOTE, {"content": "again"}, token=board)


async def test_bytes_are_limited_over_all_of_an_apps_tokens(crew):
    await crew.set({"apps.megabytes_per_minute": 1})
    big = {"name": "main", "padding": "x" * 900_000}
    await crew.ok("POST", "/api/chat/slots", big, token=await apps.install(crew))
    second = await apps.log_in(crew)
    refused = await crew.request("POST", "/api/chat/slots", big, token=second)
    assert refused.refusal == (429, "rate_limited") and "apps.megabytes_per_minute" in refused.json["error"]
    crew.clock.skip(int(refused.headers["Retry-After"]))
    await crew.ok("POST", "/api/chat/slots", big, token=second)


async def test_an_app_has_at_most_32_sockets(crew):
    token = await apps.install(crew)
    async with contextlib.AsyncExitStack() as sockets:
        for _ in range(32):
            await sockets.enter_async_context(crew.socket(token=token))
        with pytest.raises(aiohttp.WSServerHandshakeError) as refused:
            await crew.socket(token=token)
    assert (refused.value.status, refused.value.headers["Retry-After"]) == (429, "10")


async def test_an_app_that_fills_every_seat_does_not_hold_up_the_owners_turn(crew, script):
    await crew.set({"agent.max_running": 2})
    token = await apps.install(crew)
    script.then({"wait": "never"}, match="flood", keep=True)
    for _ in range(6):
        await crew.ok("POST", "/api/chat?ws=1", {"message": "flood"}, token=token)
    assert (await crew.chat("hello"))[-1]["content"] == "ok"
