"""Making, reading, closing and erasing chats."""

import contextlib
import re
import sqlite3
from datetime import datetime

from support.apps import install
from support.crew import until


async def keys(crew, path="/api/chat/slots"):
    return [summary["key"] for summary in await crew.ok("GET", path)]


async def test_a_name_becomes_a_key_and_a_name_that_exists_gives_that_chat(crew):
    made = await crew.create("my chat/1", title="Plans", agent=None)
    assert (made["key"], made["title"], made["agent"], made["messages"]) == ("my_chat_1", "Plans", "scripted", 0)
    assert datetime.fromisoformat(made["created"]).utcoffset() is not None
    assert await crew.create("my_chat_1", title="Other") == made
    assert (await crew.create(".."))["key"] == "__"
    assert re.fullmatch(r"chat-\w{8}", (await crew.ok("POST", "/api/chat/slots"))["key"])


async def test_a_chat_that_cannot_be_made_names_the_cause(crew):
    for fields, code, named in [
        ({"agent": "nobody"}, "unknown_agent", "scripted"),
        ({"memory_mode": "secret"}, "invalid_field", "memory_mode"),
        ({"name": "n" * 129}, "invalid_field", "name"),
        ({"folder": "relative"}, "invalid_folder", "relative"),
        ({"folder": str(crew.home.path)}, "invalid_folder", "home"),
    ]:
        answer = await crew.request("POST", "/api/chat/slots", fields)
        assert answer.refusal == (400, code)
        assert named in answer.json["error"]
    assert (await crew.request("POST", "/api/chat", {"message": " ", "slot": "new"})).refusal == (400, "empty_content")
    assert await keys(crew) == []


async def test_rows_page_backwards_without_a_gap(crew):
    await crew.create()
    for number in range(7):
        await crew.note(str(number))
    pages, before = [], ""
    while before is not None:
        page = await crew.ok("GET", f"/api/chat/slots/main?limit=3&before={before}")
        pages.append("".join(row["content"] for row in page["messages"]))
        assert (page["total"], page["has_more"]) == (7, len(pages) < 3)
        before = page["next_before"]
    assert pages == ["456", "123", "0"]
    assert (await crew.request("GET", "/api/chat/slots/main?limit=x")).refusal == (400, "invalid_field")


async def test_closing_frees_the_name_and_keeps_the_transcript(crew):
    old = await crew.create()
    await crew.note("kept")
    await crew.ok("DELETE", "/api/chat/slots/main")
    assert (await crew.act("note", body={"content": "x"})).refusal == (404, "slot_not_found")
    assert (await crew.create())["messages"] == 0
    assert await keys(crew, "/api/chat/closed") == ["main"]
    reopened = await crew.ok("POST", f"/api/chat/closed/{old['id']}/reopen")
    assert reopened["key"].startswith("main-")
    assert [row["content"] for row in await crew.rows(reopened["key"])] == ["kept"]


async def test_cleanup_closes_quiet_chats_but_not_pinned_or_active_ones(crew):
    for name in "quiet", "pinned", "looked-at", "used":
        await crew.create(name)
    await crew.ok("PATCH", "/api/chat/slots/pinned", {"pinned": True})
    crew.clock.skip(3 * 86_400 + 1)
    await crew.note("x", "used")
    request = {"active_slot": "looked-at"}
    assert (await crew.ok("POST", "/api/chat/slots/cleanup", request | {"dry_run": True}))["keys"] == ["quiet"]
    assert len(await keys(crew)) == 4
    done = await crew.ok("POST", "/api/chat/slots/cleanup", request)
    assert done == {"ok": True, "archived": 1, "keys": ["quiet"], "failed": []}
    assert sorted(await keys(crew)) == ["looked-at", "pinned", "used"]


async def test_an_erased_chat_leaves_none_of_its_text_in_the_data_folder(crew):
    chat = await crew.create(title="unmistakable words")
    for _ in range(250):
        await crew.note("unmistakable words")
    assert (await crew.request("DELETE", f"/api/chat/closed/{chat['id']}")).refusal == (404, "slot_not_found")
    await crew.ok("DELETE", "/api/chat/slots/main")
    assert crew.files_holding("unmistakable")
    await crew.ok("DELETE", f"/api/chat/closed/{chat['id']}")
    assert await keys(crew, "/api/chat/closed") == []
    await until(lambda: not crew.files_holding("unmistakable"))


async def test_an_erasure_that_a_crash_cut_short_is_finished_by_the_next_start(crew):
    chat = await crew.create(title="unmistakable words")
    await crew.note("unmistakable words")
    await crew.end()
    session = crew.home.agents / chat["id"] / "session.jsonl"
    session.parent.mkdir(parents=True)
    session.write_text("unmistakable words")
    with contextlib.closing(sqlite3.connect(crew.home.store)) as db, db:
        db.execute("UPDATE slots SET closed_at = 1, erased = 1")
    await crew.start()
    await until(lambda: not session.exists() and not crew.files_holding("unmistakable"))


async def test_a_temporary_chat_is_erased_when_it_closes_and_at_boot(crew):
    for name in "closed", "left-open":
        await crew.create(name, memory_mode="temporary")
    await crew.create("incognito", memory_mode="incognito")
    await crew.ok("DELETE", "/api/chat/slots/closed")
    assert await keys(crew, "/api/chat/closed") == []
    await crew.restart()
    assert (await keys(crew), await keys(crew, "/api/chat/closed")) == (["incognito"], [])


async def test_a_chat_that_is_reopened_under_another_name_keeps_its_working_folder(crew, script):
    await crew.chat("first")
    old = await crew.summary()
    await crew.ok("DELETE", "/api/chat/slots/main")
    await crew.create()
    reopened = await crew.ok("POST", f"/api/chat/closed/{old['id']}/reopen")
    await crew.chat("second", reopened["key"])
    assert [folder.name for folder in crew.home.workspaces.iterdir()] == [f"{old['id']}-main"]


async def test_cleanup_spares_the_active_chat_by_the_name_that_it_was_made_with(crew):
    await crew.create("my chat")
    request = {"max_inactive_days": 0, "active_slot": "my chat"}
    assert (await crew.ok("POST", "/api/chat/slots/cleanup", request))["keys"] == []


async def test_setting_a_mode_does_not_tell_an_app_a_missing_chat_from_anothers(crew):
    app = await install(crew, sessionApproval=True)
    await crew.create("owners")
    for name in "owners", "missing":
        answer = await crew.request("POST", "/api/chat/mode", {"slot": name, "mode": "no such mode"}, token=app)
        assert (answer.status, answer.body) == (404, b'{"error":"not found","code":"slot_not_found"}')
