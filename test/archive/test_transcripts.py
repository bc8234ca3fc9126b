"""Export and import, through the real commands."""

import base64
import io
import json
import os
import zipfile

import aiohttp
import pytest
from support import apps
from support.accessibility import assert_accessible
from support.processes import all_gone, running_module

PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))


@pytest.fixture
def cli(crew):
    """The commands, pointed at the gateway in this process."""
    crew.home.address.write_text(json.dumps({"port": crew.port, "token": crew.token}))

    async def run(*arguments):
        return await crew.cli(*map(str, arguments))

    return run


def lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def row(content, second, role="user", **more):
    return {"role": role, "content": content, "ts": f"2025-03-01T10:00:{second:02}+00:00", **more}


def essence(transcript):
    rows = [{**each, "meta": {k: v for k, v in each["meta"].items() if k != "mid"}} for each in transcript["messages"]]
    for each in rows:
        for attachment in each["meta"].get("attachments", ()):
            del attachment["id"]
    kept = {name: transcript["summary"][name] for name in ("key", "title", "created", "pinned", "messages")}
    waiting = [(note["source"], note["content"], note["expires_at"]) for note in transcript["notes"]]
    return kept, rows, [item["content"] for item in transcript["queue"]], waiting


async def erase(crew, key="main"):
    slot_id = (await crew.summary(key))["id"]
    await crew.ok("DELETE", f"/api/chat/slots/{key}")
    await crew.ok("DELETE", f"/api/chat/closed/{slot_id}")


async def export(crew):
    return (await crew.request("GET", f"/api/export?chat={(await crew.summary())['id']}")).body


async def import_(crew, folder, content):
    (file := folder / "main.jsonl").write_bytes(content)
    return await crew.ok("POST", "/api/import", {"paths": [str(file)]})


async def test_export_then_import_loses_nothing_adds_nothing_twice_and_never_resumes(crew, script, cli, tmp_path):
    await crew.create()
    image = await crew.ok("POST", "/api/chat/slots/main/attachments?name=a.png", PNG)
    script.then({"think": "hm"}, {"tool": "ls", "output": "a\u2028b"}, "half ```", {"wait": "never"})
    await crew.send("会议 notes\r\n\x00", attachments=[image["id"]])
    await crew.send("queued")
    await crew.note("held", source="ci")
    await crew.row(holding="half")
    await crew.restart()
    await crew.ok("PATCH", "/api/chat/slots/main", {"pinned": True})
    crew.home.address.write_text(json.dumps({"port": crew.port, "token": crew.token}))
    before = essence(await crew.read())

    assert (await cli("export", tmp_path / "out"))[0] == 0
    assert (await cli("import", tmp_path / "out"))[1] == "1 chat: 0 rows added, 6 already there, 0 lines unreadable.\n"
    await erase(crew)
    for added in 6, 0:
        assert json.loads((await cli("import", tmp_path / "out", "--json"))[1])[0]["added"] == added
        assert essence(await crew.read()) == before
    attachment = (await crew.rows())[0]["meta"]["attachments"][0]["id"]
    assert (await crew.request("GET", f"/api/chat/slots/main/attachments/{attachment}")).body == PNG

    await crew.restart({"dashboard.resume_interrupted_turns": True})
    assert (await crew.summary())["state"] == "idle"


async def test_private_chats_are_left_out_and_closed_ones_get_names_of_their_own(crew, cli, tmp_path):
    await crew.create("secret", memory_mode="incognito")
    old = await crew.create()
    await crew.note("old")
    await crew.ok("DELETE", "/api/chat/slots/main")
    await crew.create()
    await crew.note("new ``` fence", source="ci")
    names = sorted(["dashboard_main.jsonl", f"dashboard_main-{old['id']}.jsonl"])
    await cli("export", tmp_path / "out")
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == names
    assert "file_exists" in (await cli("export", tmp_path / "out"))[2]
    assert "0 rows added" in (await cli("import", tmp_path / "out"))[1]
    assert len(await crew.ok("GET", "/api/chat/slots")) == 2

    with zipfile.ZipFile(io.BytesIO((await crew.request("GET", "/api/export")).body)) as archive:
        assert {name: archive.read(name) for name in archive.namelist()} == {
            name: (tmp_path / "out" / name).read_bytes() for name in names
        }
    await cli("export", tmp_path / "md", "--format", "md", "--chat", "main")
    assert "````\nnew ``` fence\n````" in (tmp_path / "md/dashboard_main.md").read_text()
    secret = (await crew.summary("secret"))["id"]
    assert (await crew.request("GET", f"/api/export?chat={secret}")).refusal == (404, "slot_not_found")


async def test_a_file_from_elsewhere_is_read_with_its_archives_and_its_bad_lines_are_named(crew, script, cli, tmp_path):
    (tmp_path / "in/archive").mkdir(parents=True)
    for stamp, text in ("20250102-000000", "older"), ("20250101-000000", "oldest"):
        (tmp_path / f"in/archive/dashboard_old__{stamp}.jsonl").write_text(lines({"_type": "archive"}, row(text, 1)))
    own = lines(
        row("same", 2),
        row("same", 2),
        {"role": "Assistant", "content": "no offset", "ts": "2025-03-01 10:00:03", "tokens": 7},
        {"role": "narrator", "content": [{"text": "blocks"}], "ts": "yesterday"},
        {"content": "no role"},
    )
    text = "\ufeff" + own.replace("\n", "\r\n") + '\r\n[1]\r\n{"role": "user", "cont'
    (tmp_path / "in/dashboard_old.jsonl").write_bytes(text.encode())

    status, out, err = await cli("import", tmp_path / "in/dashboard_old.jsonl")
    assert (status, out) == (0, "1 chat: 6 rows added, 0 already there, 3 lines unreadable.\n")
    assert [line.split(", line ")[1].split(":")[0] for line in err.splitlines()] == ["5", "7", "8"]
    rows = await crew.rows("old")
    assert [each["content"] for each in rows] == ["oldest", "older", "same", "same", "no offset", '[{"text":"blocks"}]']
    assert (rows[4]["role"], rows[4]["meta"]["imported"]) == ("assistant", {"tokens": 7})
    assert (rows[5]["role"], rows[5]["ts"], rows[5]["meta"]["imported"]) == (
        "narrator",
        rows[4]["ts"],
        {"ts": "yesterday"},
    )
    assert "0 rows added" in (await cli("import", tmp_path / "in"))[1]

    await crew.chat("go on", "old")
    assert "[User]\noldest" in script.prompts[0]


async def test_another_chat_with_the_same_name_is_left_alone(crew, cli, tmp_path):
    await crew.create()
    await crew.note("mine")
    (tmp_path / "dashboard_main.jsonl").write_text(lines(row("theirs", 1)))
    for added in 1, 0:
        [result] = json.loads((await cli("import", tmp_path / "dashboard_main.jsonl", "--json"))[1])
        assert result["added"] == added
        assert [each["content"] for each in await crew.rows(result["key"])] == ["theirs"]
    assert [each["content"] for each in await crew.rows()] == ["mine"]


async def test_a_file_that_holds_no_chat_makes_none(real_crew, tmp_path):
    (tmp_path / "notes.jsonl").write_bytes(lines(row("x", 1)).encode("utf-16"))
    status, _, err = await real_crew.cli("import", str(tmp_path / "notes.jsonl"))
    assert status == 1
    assert "line 1: It is not valid JSON in UTF-8" in err
    assert (await real_crew.cli("chats", "--json"))[1] == "[]\n"


async def test_all_chats_are_exported_from_settings(crew, page):
    await crew.create()
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/settings/data")
    await assert_accessible(page)
    async with page.expect_download() as started:
        await page.get_by_role("link", name="Markdown").click()
    with zipfile.ZipFile(await (await started.value).path()) as archive:
        assert archive.namelist() == ["dashboard_main.md"]


async def test_odd_rows_are_kept_and_break_no_page_search_export_or_replay(crew, script, cli, tmp_path):
    pdf = {"name": "a.pdf", "data": "/////w=="}
    odd = {key: [1] for key in ["source", "sender", "status", "output", "diffs", "text", "stage", "app", "autoResume"]}
    kinds = "note", "continue", "stage", "transient_retry", "auto_resume_paused", "stopped", "unheard of"
    file = tmp_path / "dashboard_main.jsonl"
    file.write_text(
        lines(
            {"_type": " Metadata", "created_at": "9999-12-31T23:59:59Z", "title": "two\nlines", "pinned": "no"},
            row("heron first", 1, meta={"attachments": [pdf]}),
            {"_type": "attachment", **pdf},
            row("heron second", 2, "assistant"),
            row("heron aside", 3, "narrator", meta={"kind": "summary"}),
            *({"role": "user", "content": "heron", "ts": ts} for ts in ("0001-01-01T00:00:00Z", 1.7e12, -1, [])),
            *(row("heron", 4, role, meta=odd) for role in ("user", "tool", "permission", "inject")),
            *(row("heron", 5, role, meta={"kind": kind}) for role in ("inject", "system", "error") for kind in kinds),
        )
    )
    status, out, err = await cli("import", file)
    assert (status, out) == (0, "1 chat: 32 rows added, 0 already there, 1 line unreadable.\n")
    assert "line 1: Its `pinned` was left out" in err
    summary, rows = await crew.summary(), await crew.rows()
    assert (summary["title"], summary["last_ts"][:4]) == ("two lines", "2025")
    assert rows[0]["meta"]["imported"] == rows[1]["meta"]["imported"] == {"attachments": [pdf]}
    assert {each["ts"][:4] for each in rows} == {"2025"}

    calls = [f"/fragments/chats/{summary['id']}/calls/{each['meta']['mid']}" for each in rows[8:10]]
    for path in "/chat/main", "/chat/main?at=1", "/search?q=heron", "/api/export?format=md", *calls:
        assert (await crew.request("GET", path)).status == 200, path
    await crew.chat("go on")
    assert "heron second" in script.prompts[0]
    assert "heron aside" not in script.prompts[0]


async def test_an_import_that_was_cut_is_finished_by_the_next_with_what_waited(crew, script, cli, tmp_path):
    await crew.create()
    await crew.note("first")
    await crew.note("second")
    await cli("export", tmp_path)
    await erase(crew)
    file = tmp_path / "dashboard_main.jsonl"
    whole = file.read_text()
    about, first, *_ = map(json.loads, whole.splitlines())
    file.write_text(lines(about, first))  # What a crash after the first piece leaves in the store.
    await cli("import", file)
    file.write_text(whole)
    await cli("import", file)
    assert [note["content"] for note in (await crew.read())["notes"]] == ["first", "second"]
    assert [each["meta"]["context"] for each in (await crew.chat("go on"))[:2]] == ["delivered"] * 2


async def test_an_apps_note_that_a_link_kept_from_the_agent_stays_so_after_an_import(crew, script, cli, tmp_path):
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    await crew.ok("POST", "/api/chat/slots/main/note", {"content": "from the app"}, token=token)
    await crew.link_elsewhere()
    await cli("export", tmp_path)
    await erase(crew)
    await cli("import", tmp_path / "dashboard_main.jsonl")
    assert (await crew.chat("go on"))[0]["content"] == "from the app"
    assert script.prompts == ["go on"]


async def test_two_chats_without_times_that_share_a_name_and_a_greeting_stay_apart(crew, cli, tmp_path):
    for folder, answer in ("a", "apples"), ("b", "pears"), ("a", "apples"):
        (tmp_path / folder).mkdir(exist_ok=True)
        said = {"role": "user", "content": "hi"}, {"role": "assistant", "content": answer}
        (tmp_path / folder / "chat.jsonl").write_text(lines(*said))
        assert (await cli("import", tmp_path / folder))[0] == 0
    chats = [await crew.rows(chat["key"]) for chat in await crew.ok("GET", "/api/chat/slots")]
    assert sorted([row["content"] for row in rows] for rows in chats) == [["hi", "apples"], ["hi", "pears"]]


async def test_the_dashboards_zip_is_imported_with_a_queue_that_edits_took_past_2_mb(crew, script, cli, tmp_path):
    script.then({"wait": "never"})
    await crew.send("work")
    first = await crew.send("short")
    for message in [*["a" * 199_000] * 9, "b" * 100_000, "last"]:
        await crew.send(message)
    await crew.ok("PATCH", f"/api/chat/slots/main/queue/{first['id']}", {"content": "c" * 199_000})
    before = await crew.read()
    (tmp_path / "chats.ZIP").write_bytes((await crew.request("GET", "/api/export")).body)
    await crew.ok("DELETE", "/api/chat/slots/main")
    await crew.ok("DELETE", f"/api/chat/closed/{before['summary']['id']}")
    assert (await cli("import", tmp_path / "chats.ZIP"))[0] == 0
    assert essence(await crew.read())[2] == essence(before)[2]
    (tmp_path / "torn.zip").write_bytes(b"PK")
    assert "file_unreadable" in (await cli("import", tmp_path / "torn.zip"))[2]


async def test_a_long_chat_without_times_gains_only_the_line_that_was_repaired(crew, tmp_path):
    said, file = [{"role": "user", "content": f"line {number}"} for number in range(700)], tmp_path / "long.jsonl"
    for rows, added in (said[:2] + said[3:], 699), (said, 1):
        file.write_text(lines(*rows))
        imported = await crew.ok("POST", "/api/import", {"paths": [str(file)]})
        assert (imported["key"], imported["added"]) == ("long", added)


async def test_markdown_closes_a_code_block_that_a_reply_left_open(crew, script):
    script.then("````python\nprint(")
    await crew.chat("write")
    await crew.chat("again")
    chat = (await crew.summary())["id"]
    exported = (await crew.request("GET", f"/api/export?format=md&chat={chat}")).body.decode()
    assert "print(\n````\n\n## User" in exported


async def test_an_attachment_goes_with_the_next_message_and_one_with_none_is_reported(crew, tmp_path):
    milk, file = {"_type": "attachment", "name": "list.txt", "data": "bWlsaw=="}, tmp_path / "main.jsonl"
    file.write_text(lines(row("hi", 1), milk, {"_type": "queued", "content": "buy this"}, milk))
    imported = await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    assert [(each["line"], each["reason"]) for each in imported["problems"]] == [
        (4, "No message that could be read follows this attachment.")
    ]
    exported = (await export(crew)).splitlines()
    assert [*map(json.loads, exported[2:])] == [
        {**milk, "of": "q1"},
        {"_type": "queued", "id": "q1", "content": "buy this", "sender": ""},
    ]


async def test_a_torn_rows_attachment_goes_with_no_other_row_and_comes_back_with_the_repaired_line(crew, tmp_path):
    await crew.create()
    image = await crew.ok("POST", "/api/chat/slots/main/attachments?name=a.png", PNG)
    await crew.chat("look", attachments=[image["id"]])
    whole = await export(crew)
    await erase(crew)
    file = tmp_path / "main.jsonl"
    file.write_bytes(whole.replace(b'"content":"look"', b'"content":"lo'))
    imported = await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    assert sorted(each["line"] for each in imported["problems"]) == [2, 3]
    assert [(each["role"], "attachments" in each["meta"]) for each in await crew.rows()] == [("assistant", False)]

    file.write_bytes(whole)
    await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    assert (await crew.rows())[-1]["meta"]["attachments"][0]["name"] == "a.png"


async def test_an_import_names_the_lines_that_are_past_a_limit_and_keeps_the_rest(crew, tmp_path):
    image = {"_type": "attachment", "name": "a.png", "data": base64.b64encode(PNG.ljust(4_500_000)).decode()}
    long, short = ({"_type": "queued", "content": "x" * length} for length in (4_000_001, 1))
    file = tmp_path / "main.jsonl"
    file.write_text(
        lines(row("hi", 1), long, *[image] * 5, short, short, row(long["content"], 2), row("x" * 16_000_000, 3))
        + lines(row("values", 4, meta={"input": [[]] * 80_000}))
    )
    imported = await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    assert [each["line"] for each in imported["problems"]] == [2, 8, 10, 11, 12]
    assert [each["content"] for each in await crew.rows()] == ["hi"]
    assert [item["content"] for item in (await crew.read())["queue"]] == ["x"]


async def test_a_message_keeps_its_first_hundred_files_and_the_others_are_named(crew, tmp_path):
    image = {"_type": "attachment", "name": "a.png", "data": base64.b64encode(PNG).decode()}
    imported = await import_(crew, tmp_path, lines(*[image] * 102, row("hi", 1)).encode())
    [meta] = [each["meta"] for each in await crew.rows()]
    kept = meta["attachments"] + meta.get("imported", {}).get("attachments", [])
    assert ([each["line"] for each in imported["problems"]], len(kept)) == ([101, 102], 100)


async def test_a_file_in_the_zip_is_dated_when_its_chat_was_last_active(crew, tmp_path):
    for name, when in ("recent", "2025-03-01T10:00:02"), ("ancient", "1975-01-01T00:00:00"):
        (file := tmp_path / f"{name}.jsonl").write_text(lines(row("hi", 0, ts=when)))
        await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    with zipfile.ZipFile(io.BytesIO((await crew.request("GET", "/api/export")).body)) as archive:
        assert archive.testzip() is None
        assert [each.date_time for each in archive.infolist()] == [(2025, 3, 1, 10, 0, 2), (1980, 1, 1, 0, 0, 0)]


async def test_the_largest_tool_call_is_exported_as_a_line_that_is_imported(crew, script, tmp_path):
    edit = {"type": "diff", "path": "a", "oldText": "\x01" * 200_000, "newText": "\x02" * 200_000}  # 6 bytes each.
    update = {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "Edit", "content": [edit] * 7}
    script.then({"update": update}, "Done.")
    await crew.chat("go")
    before = essence(await crew.read())
    (file := tmp_path / "main.jsonl").write_bytes(await export(crew))
    await erase(crew)
    assert (await crew.ok("POST", "/api/import", {"paths": [str(file)]}))["problems"] == []
    assert essence(await crew.read()) == before
    assert len(before[1][0]["meta"]["diffs"]) == 7


@pytest.mark.parametrize(
    "damage", [lambda file: file[: file.index(b'"queued"')], lambda file: file.replace(b'two"', b"")]
)
async def test_the_whole_file_adds_what_waited_to_a_damaged_ones_import_and_only_once(crew, script, tmp_path, damage):
    await crew.create()
    await crew.note("shown")
    script.then({"wait": "never"})
    for message in "work", "one", "two":
        await crew.send(message)
    await crew.note("held")
    whole = await export(crew)
    await erase(crew)
    file = tmp_path / "main.jsonl"
    for content in damage(whole), whole, whole:
        file.write_bytes(content)
        await crew.ok("POST", "/api/import", {"paths": [str(file)]})
    chat = await crew.read()
    assert [[each["content"] for each in chat[part]] for part in ("messages", "queue", "notes")] == [
        ["shown", "work", "held"],
        ["one", "two"],
        ["shown", "held"],
    ]


async def test_a_tool_input_that_is_nested_deeper_than_an_import_reads_still_comes_back(crew, script, tmp_path):
    script.then({"tool": "deep", "input": json.loads("[" * 70 + "]" * 70)}, "done")
    await crew.chat("go")
    before, exported = essence(await crew.read()), await export(crew)
    await erase(crew)
    assert (await import_(crew, tmp_path, exported))["problems"] == []
    assert essence(await crew.read()) == before


async def test_a_slow_export_shows_the_chat_as_it_was_at_one_moment(crew, script):
    script.then({"wait": "gate"}, "done")
    await crew.send("work")
    files = [await crew.ok("POST", "/api/chat/slots/main/attachments", PNG.ljust(4_500_000)) for _ in range(4)]
    await crew.send("queued", attachments=[each["id"] for each in files])
    await crew.note("held")
    url = f"{crew.url}/api/export?chat={(await crew.summary())['id']}"
    async with crew.http.get(url, headers={"Authorization": f"Bearer {crew.token}"}) as response:
        await response.content.readline()
        script.open("gate")
        await crew.prompts(2)
        await crew.settled()
        exported = [json.loads(line) for line in (await response.content.read()).splitlines()]
    said = [(each.get("_type"), each["content"]) for each in exported if "content" in each]
    assert said == [(None, "work"), ("queued", "queued"), ("note", "held")]


@pytest.mark.parametrize("ending", ["its writer dies", "its reader leaves"])
async def test_a_download_that_is_cut_never_looks_whole_and_leaves_no_process(real_crew, ending):
    crew = await real_crew.start()
    await crew.create()
    files = [await crew.ok("POST", "/api/chat/slots/main/attachments", PNG + os.urandom(4_900_000)) for _ in range(4)]
    await crew.chat("look", attachments=[each["id"] for each in files])
    async with crew.http.get(f"{crew.url}/api/export", headers={"Authorization": f"Bearer {crew.token}"}) as response:
        writers = await running_module(crew.process.pid, "kirocrew.archive.download")
        if ending == "its writer dies":
            writers[-1].kill()
            with pytest.raises(aiohttp.ClientPayloadError):
                await response.read()
    await all_gone(writers)


async def test_a_second_import_brings_back_nothing_that_a_person_removed(crew, script, tmp_path):
    script.then({"wait": "never"})
    for message in "work", "drop it", "deploy":
        await crew.send(message)
    await crew.act("context", body={"content": "unseen"})
    whole = await export(crew)
    await erase(crew)
    await import_(crew, tmp_path, whole)
    chat = await crew.read()
    await crew.ok("DELETE", f"/api/chat/slots/main/queue/{chat['queue'][0]['id']}")
    await crew.ok("PATCH", f"/api/chat/slots/main/queue/{chat['queue'][1]['id']}", {"content": "to staging"})
    await crew.ok("DELETE", f"/api/chat/slots/main/notes/{chat['notes'][0]['id']}")
    await import_(crew, tmp_path, whole)
    chat = await crew.read()
    assert ([each["content"] for each in chat["queue"]], chat["notes"]) == (["to staging"], [])


async def test_an_older_export_does_not_queue_again_what_a_newer_one_has_answered(crew, script, tmp_path):
    script.then({"wait": "gate"}, "done")
    await crew.send("work")
    await crew.send("queued")
    await crew.note("held")
    older = await export(crew)
    script.open("gate")
    await crew.prompts(2)
    await crew.settled()
    newer = await export(crew)
    await erase(crew)
    await import_(crew, tmp_path, newer)
    before = essence(await crew.read())
    await import_(crew, tmp_path, older)
    assert essence(await crew.read()) == before
