"""A repeated request gets the first answer and writes nothing; receipts say what became of a note."""

import asyncio

import pytest
from support import apps, cron

NOTE = "/api/chat/slots/main/note"
KEY = {"Idempotency-Key": "one"}


async def test_a_repeated_note_is_written_once_even_across_kill_9(real_crew):
    crew = await real_crew.start()
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    first = await crew.request("POST", NOTE, {"content": "3 moved"}, token=token, headers=KEY)
    await crew.restart()
    again = await crew.request("POST", NOTE, {"content": "3 moved"}, token=await apps.log_in(crew), headers=KEY)
    assert (again.status, again.body, again.headers["Idempotent-Replayed"]) == (200, first.body, "true")
    assert len(await crew.rows()) == 1


async def test_repeats_that_arrive_together_are_written_once(crew):
    await crew.create()
    answers = await asyncio.gather(*(crew.ok("POST", NOTE, {"content": "x"}, headers=KEY) for _ in range(20)))
    assert answers == [answers[0]] * 20
    assert len(await crew.rows()) == 1


@pytest.mark.parametrize(("path", "content"), [(NOTE, "other"), ("/api/chat/slots/main/context", "x")])
async def test_the_same_key_with_another_path_or_body_is_a_conflict(crew, path, content):
    await crew.create()
    await crew.ok("POST", NOTE, {"content": "x"}, headers=KEY)
    answer = await crew.request("POST", path, {"content": content}, headers=KEY)
    assert answer.refusal == (409, "idempotency_conflict")
    assert len((await crew.read())["notes"]) == 1


async def test_a_key_is_one_callers_and_lasts_a_day(crew):
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)

    async def note_id(**options):
        return (await crew.ok("POST", NOTE, {"content": "x"}, headers=KEY, **options))["id"]

    first = await note_id()
    assert await note_id(token=token) != first
    crew.clock.jump(24 * 3600 - 60)
    assert await note_id() == first
    crew.clock.jump(61)
    later = await note_id()
    assert first != later == await note_id()


async def test_a_refusal_does_not_use_up_its_key(crew):
    assert (await crew.request("POST", NOTE, {"content": "x"}, headers=KEY)).status == 404
    await crew.create()
    assert (await crew.request("POST", NOTE, {"content": ""}, headers=KEY)).status == 400
    assert (await crew.ok("POST", NOTE, {"content": "x"}, headers=KEY))["appended"]


async def test_a_repeated_send_gets_the_receipt_and_no_stream(crew):
    message = {"message": "hello", "slot": "main"}
    assert (await crew.request("POST", "/api/chat", message, headers=KEY)).frames[-1] == "[DONE]"
    assert await crew.ok("POST", "/api/chat", message, headers=KEY) == {"ok": True, "slot": "main", "turn": 1}
    assert [row["role"] for row in await crew.settled()] == ["user", "assistant"]


async def test_a_repeated_close_leaves_the_next_chat_of_that_name_open(crew):
    await crew.create()
    for _ in range(2):
        assert await crew.ok("DELETE", "/api/chat/slots/main", headers=KEY) == {"ok": True}
    await crew.create()
    await crew.ok("DELETE", "/api/chat/slots/main", headers=KEY)
    assert (await crew.read())["key"] == "main"


async def test_a_first_answer_does_not_outlive_the_chat_that_it_quotes(crew):
    wanted = {"title": "for my eyes", "memory_mode": "temporary"}
    made = await crew.ok("POST", "/api/chat/slots", wanted, headers=KEY)
    assert await crew.ok("POST", "/api/chat/slots", wanted, headers=KEY) == made
    await crew.ok("DELETE", f"/api/chat/slots/{made['key']}")
    again = await crew.request("POST", "/api/chat/slots", wanted, headers=KEY)
    assert again.refusal == (409, "idempotency_answer_unknown")


@pytest.mark.parametrize("key", ["k" * 256, "clé"])
async def test_a_malformed_key_is_refused(crew, key):
    await crew.create()
    answer = await crew.request("POST", NOTE, {"content": "x"}, headers={"Idempotency-Key": key})
    assert answer.refusal == (400, "invalid_idempotency_key")


async def test_a_receipt_follows_both_halves_of_a_note(crew, script):
    script.then({"wait": "go"})
    await crew.send("work")
    held, brief = await crew.note("held"), await crew.note("brief", maxAge=60)
    assert await crew.receipt(held) == ("held", "held")
    script.open("go")
    await crew.settled()
    crew.clock.jump(61)
    quiet = (await crew.act("context", body={"content": "quiet"})).json
    assert [await crew.receipt(each) for each in (held, brief, quiet)] == [
        ("shown", "queued"),
        ("shown", "expired"),
        ("none", "queued"),
    ]
    await crew.chat("next")
    assert await crew.receipt(held) == ("shown", "delivered")
    assert await crew.receipt([await crew.note("many") for _ in range(11)][-1]) == ("shown", "skipped")
    await crew.create("other")
    elsewhere = await crew.request("GET", f"/api/chat/slots/other/notes/{held['id']}")
    assert elsewhere.refusal == (404, "note_not_found")


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PATCH", "/api/chat/slots/main", {"title": "new"}),
        ("POST", "/api/chat/slots/main/continue", None),
        ("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"}),
        ("PATCH", "/api/crons/1", {"name": "new"}),
        ("POST", "/api/crons/1/enable", {"enabled": False}),
        ("PUT", "/api/apps/board/config", {"cursor": 7}),
    ],
)
async def test_a_repeat_that_comes_before_the_first_is_answered_gets_the_same_answer(crew, method, path, body):
    await apps.install(crew)
    await cron.add(crew)
    await crew.chat("hello")
    answers = await asyncio.gather(*(crew.ok(method, path, body, headers=KEY) for _ in range(10)))
    assert answers == [answers[0]] * 10
