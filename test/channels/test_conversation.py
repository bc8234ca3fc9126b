"""One conversation across the dashboard and a thread, on both platforms."""

import json
import re

from channels.fake_service import Spot
from channels.steps import connected, drained, link, only_chat, quick_on_discord, quick_on_slack, status
from support import apps, delegation
from support.crew import until

from kirocrew.redaction import redact

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


async def test_a_direct_message_opens_a_chat_that_both_sides_write_to_without_echo(crew, fake, script):
    script.then({"think": "hm"}, {"tool": "ls"}, "first answer").then("second answer").then("third answer")
    await fake.say("is a < b && c? see https://example.com/a?b=1")
    await fake.post("first answer")
    slot = await only_chat(crew, fake)
    await crew.chat("from my desk AKIAIOSFODNN7EXAMPL2", slot)
    await crew.note("3 moved to Done", slot, source="board_sync")
    await fake.say("and again")
    await fake.post("third answer")

    assert [text.replace("*", "") for text in await drained(fake)] == [
        "first answer",
        "From the dashboard\n" + redact("from my desk AKIAIOSFODNN7EXAMPL2"),
        "second answer",
        "Note from board_sync\n3 moved to Done",
        "third answer",
    ]
    first = (await crew.rows(slot, "user"))[0]
    assert first["content"] == "is a < b && c? see https://example.com/a?b=1"
    assert first["meta"]["sender"] == f"person:{fake.name}:Ada"


async def test_a_mention_opens_a_thread_in_which_no_mention_is_needed(crew, fake, script):
    general = Spot(fake.GENERAL)
    await fake.say("talk among people", general)
    script.then("at your service").then("still here")
    opening = await fake.say("hello", general, mention=True)
    await fake.post("at your service", opening.thread)
    await fake.say("more", opening.thread)
    await fake.post("still here", opening.thread)
    assert script.prompts == ["hello", "more"]
    assert fake.posts(general) == []
    await until(lambda: not fake.unacknowledged)


async def test_a_stranger_is_ignored_and_audited_and_an_empty_allowlist_admits_nobody(crew, fake, script):
    await fake.say("let me in", user=fake.STRANGER)
    await fake.say("let me in", Spot(fake.GENERAL), fake.STRANGER, mention=True)
    await until(lambda: len(crew.audit("channel_denied")) == 2)
    await crew.set({f"channels.{fake.name}.allowed_users": []})
    await fake.say("it is me")
    await until(lambda: len(crew.audit("channel_denied")) == 3)
    assert [line["user"] for line in crew.audit("channel_denied")] == [fake.STRANGER, fake.STRANGER, fake.OWNER]
    assert [each for each in fake.messages if each.user == fake.BOT] == []
    assert (await status(crew, fake))["chats"] == []


async def test_a_reply_streams_into_one_message_and_holds_up_no_command(crew, fake, script):
    script.then("So far @everyone <!channel> ", {"wait": "go"}, "and the rest: https://example.com/x")
    await fake.say("hi")
    message = await until(fake.posts)
    await fake.say("!status")
    await fake.post("is working")
    await fake.say("next")
    await fake.post("Queued")
    script.open("go")
    assert [await fake.post("example.com/x")] == message
    assert fake.shown(message[0].text) == "So far @everyone <!channel> and the rest: https://example.com/x"
    assert (await crew.prompts(2))[1] == "next"


async def test_a_reply_of_20000_characters_arrives_whole_with_every_fence_closed(crew, fake, script):
    code = [f"    if a{n} < b{n} && c: print('<!here> @everyone <@{fake.OWNER}>')  # 语言 🙂" for n in range(160)]
    prose = [f"Paragraph p{n} " + "word " * 60 + "ends." for n in range(30)]
    reply = "\n\n".join([*prose[:15], "```python\n" + "\n".join(code) + "\n```", *prose[15:], "THE END"])
    assert len(reply) > 20_000
    script.then(reply)
    await fake.say("hi")
    await fake.post("THE END")
    texts = fake.texts()
    blocks = [block for text in texts for block in re.findall(r"```\w*\n(.*?)\n```", text, re.DOTALL)]
    assert "\n".join(blocks).split("\n") == code
    assert all(text.count("```") % 2 == 0 for text in texts)
    assert [each for text in texts for each in text.split("\n\n") if each.startswith("Paragraph")] == prose


async def test_images_and_text_files_reach_the_agent_and_others_are_named(crew, fake, script):
    files = {"a.png": PNG, "notes.txt": "\ufeffbuy milk".encode(), "a.zip": b"PK\xff\xfe", "gone.txt": None}
    await fake.say("look", files=files | {"huge.png": PNG + bytes(5_000_000)})
    assert "buy milk" in (await crew.prompts(1))[0]
    (row,) = await crew.rows(await only_chat(crew, fake), "user")
    assert [(each["name"], each["mime"]) for each in row["meta"]["attachments"]] == [
        ("a.png", "image/png"),
        ("notes.txt", "text/plain"),
    ]
    for name in "a.zip", "gone.txt", "huge.png":
        assert "left out" in (await fake.post(name)).text


async def test_the_first_answer_to_an_approval_wins_and_a_strangers_press_is_none(crew, fake, script):
    call = {"tool": "rm build", "ask": True, "input": {"command": "rm -r build # ``` @everyone"}}
    script.then(call, "removed", call | {"tool": "rm dist"}, "kept")
    await fake.say("clean up")
    first = await fake.post("rm -r build")
    slot, old_buttons = await only_chat(crew, fake), first.buttons
    await fake.press(first, "Reject", fake.STRANGER)
    await fake.press(first, "Approve")
    await fake.post(f"Approved by Ada on {fake.title}")
    assert first.buttons == {}

    second = await fake.post("rm dist")
    first.buttons = old_buttons
    await fake.press(first, "Approve")
    await until(lambda: not fake.unacknowledged)
    approval_id = (await crew.rows(slot, "permission"))[-1]["meta"]["approval_id"]
    assert (await crew.act("approve", slot, {"action": "rejected", "request_id": approval_id})).status == 200
    assert await fake.post("Rejected by the dashboard") is second
    assert second.buttons == {}
    assert [row["meta"]["status"] for row in await crew.rows(slot, "permission")] == ["approved", "rejected"]
    assert [line["tried"] for line in crew.audit("channel_denied")] == ["approval"]


@quick_on_slack
async def test_a_line_of_a_thousand_heading_marks_is_delivered(crew, fake, script):
    script.then("# " * 1400 + "deep")
    await fake.say("write")
    assert "# # deep" in (await fake.post("deep")).text


@quick_on_slack
async def test_an_approval_too_long_for_a_thread_says_so(crew, fake, script):
    script.then({"tool": "write", "ask": True, "input": {"lines": list(range(10_000))}})
    await fake.say("write")
    await fake.post("This is only the start of the call")
    assert '"lines": [\n    0,\n    1,' in "".join(fake.texts())


@quick_on_slack
async def test_notifications_go_to_direct_messages_without_a_private_chats_text(crew, fake, script):
    await crew.set({f"channels.{fake.name}.notify_user": fake.OWNER})
    script.then({"tool": "the secret plan", "ask": True}, match="hush").then({"tool": "deploy", "ask": True}, "done")
    await crew.create("private", memory_mode="incognito")
    await crew.send("hush", "private")
    await fake.post("A private chat")
    await crew.send("ship it")
    await fake.press(await fake.post("Approval needed"), "Approve")
    await crew.row(holding="done")
    assert f"{crew.url}/chat/main" in fake.shown((await fake.post("ship it")).text)
    assert not re.search("secret|hush", str(await drained(fake)))
    refused = await crew.request("PUT", "/api/channels/links/private", {"platform": fake.name})
    assert refused.refusal == (409, "chat_not_linkable")


async def test_a_chat_linked_in_mid_turn_gets_a_recap_the_reply_and_no_held_note(crew, fake, script):
    script.then("an old answer").then("half ", {"wait": "go"}, "and whole")
    await crew.chat("an old question")
    await crew.note("an old note", source="watcher")
    await crew.send("a new question")
    await crew.row(holding="half")
    await crew.note("a held note")
    assert [place["id"] for place in await crew.ok("GET", f"/api/channels/{fake.name}/places")] == [fake.GENERAL]
    spot = await link(crew, fake, place=fake.GENERAL)
    script.open("go")
    await fake.post("and whole", spot)
    recap, reply = await drained(fake, spot)
    assert re.search("old question.*old answer.*watcher.*old note.*new question", recap, re.DOTALL)
    assert reply == "half and whole"
    assert [line["outcome"] for line in crew.audit("app_isolation")] == ["dropped"]

    await crew.ok("DELETE", "/api/channels/links/main")
    await crew.chat("just for me")
    await fake.say("anybody there?", spot)
    assert "no longer linked" in (await drained(fake, spot))[-1]
    assert script.prompts[-1].endswith("just for me")


@quick_on_discord
async def test_new_link_unlink_and_closing_change_the_threads_chat(crew, fake, script):
    await fake.say("!status")
    await fake.post("No chat is linked")
    await fake.say("one")
    first = await only_chat(crew, fake)
    await fake.say("!New two")
    await fake.post(f"!link {first}")
    assert sorted(await crew.prompts(2)) == ["one", "two"]
    await fake.say(f"!link {first}")
    await fake.post("Linked to one")
    assert await only_chat(crew, fake) == first
    await crew.ok("DELETE", f"/api/chat/slots/{first}")
    await fake.post("was closed")
    await fake.say("!new")
    await fake.say("!resume")
    await fake.post("no turn to continue")
    await fake.say("!unlink")
    await fake.say("!stpo")
    await fake.post("shows this list")
    assert (await status(crew, fake))["chats"] == []
    assert len(script.prompts) == 2


@quick_on_slack
async def test_linking_takes_a_chat_from_its_app_and_keeps_the_apps_notes_out_of_the_thread(crew, fake):
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    await crew.act("note", body={"content": "the app's own"}, token=token)
    await crew.note("the owner's own")
    spot = await link(crew, fake)
    (recap,) = await drained(fake, spot)
    assert ("the owner's own" in recap, "the app's own" in recap) == (True, False)
    assert (await crew.act("note", body={"content": "more"}, token=token)).refusal == (404, "slot_not_found")


@quick_on_discord
async def test_a_sub_agents_approval_is_answered_in_its_chats_thread(crew, fake, script):
    script.then({"tool": "rm x", "ask": True}, "its own words", match="survey")
    await crew.create()
    spot = await link(crew, fake)
    subagent = await delegation.spawn(crew, "survey")
    await fake.press(await fake.post("rm x", spot), "Approve")
    assert (await delegation.ended(crew, subagent))["result"] == "its own words"
    assert "its own words" not in await drained(fake, spot)


@quick_on_slack
async def test_a_person_who_is_taken_off_the_allowlist_gets_no_more_direct_messages(crew, fake):
    await fake.say("!new")
    slot = await only_chat(crew, fake)
    await crew.set({f"channels.{fake.name}.allowed_users": []})
    await crew.note("not for them", slot)
    await crew.set({f"channels.{fake.name}.allowed_users": [fake.OWNER]})
    assert await drained(fake) == ["A new chat starts here."]


@quick_on_slack
async def test_somebody_who_is_no_longer_allowed_gets_no_notifications(crew, fake):
    await crew.set({f"channels.{fake.name}.notify_user": fake.STRANGER})
    await crew.ok("POST", "/api/send-message", {"text": "for the owner"})
    await fake.say("!pair AAAA-AAAA", user=fake.STRANGER)
    refusal = await fake.post("wrong or has expired", fake.dm(fake.STRANGER))
    assert fake.posts(fake.dm(fake.STRANGER)) == [refusal]


@quick_on_slack
async def test_an_imported_chat_whose_rows_lack_our_details_can_be_linked(crew, fake, tmp_path):
    resume = {"cause": "unheard of", "attempt": 1, "limit": 5}
    rows = [
        {"role": "inject", "cls": "reconcile-note", "content": "a note from nobody"},
        {"role": "inject", "content": "go on", "meta": {"kind": "continue"}},
        {"role": "inject", "content": "go on", "meta": {"kind": "continue", "autoResume": resume}},
    ]
    (tmp_path / "dashboard_main.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    await crew.end()
    assert (await crew.cli("import", str(tmp_path / "dashboard_main.jsonl")))[0] == 0
    await crew.start()
    await connected(crew, fake)
    await fake.post("a note from nobody", await link(crew, fake))


@quick_on_slack
async def test_an_app_loses_the_sub_agents_of_a_linked_chat_too(crew, fake, script):
    token = await apps.install(crew, spawn=True)
    script.then({"wait": "never"})
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    await crew.ok("POST", "/api/spawn", {"task": "survey", "slot": "main"}, token=token)
    assert (await crew.request("GET", "/api/chat/slots/main.sub", token=token)).status == 200
    await link(crew, fake)
    assert (await crew.request("GET", "/api/chat/slots/main.sub", token=token)).refusal == (404, "slot_not_found")


@quick_on_discord
async def test_files_past_20_mb_are_left_out_and_the_message_goes(crew, fake, script):
    await fake.say("my photos", files={f"{number}.png": PNG.ljust(4_200_000) for number in range(5)})
    assert "20 MB" in (await fake.post("4.png")).text
    (row,) = await crew.rows(await only_chat(crew, fake), "user")
    assert (row["content"], len(row["meta"]["attachments"])) == ("my photos", 4)
