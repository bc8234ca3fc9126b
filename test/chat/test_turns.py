"""Sending, streaming, the queue, Stop and Resume."""

import psutil
import pytest
from support.apps import install
from support.crew import until

from kirocrew.callers import GATEWAY, Caller, CallerKind
from kirocrew.chat.model import Mode, Terms
from kirocrew.dashboard import chat_handlers as chats


def said(rows):
    return [(row["role"], row["meta"].get("kind") if row["role"] == "error" else row["content"]) for row in rows]


def gone(entry):
    return not psutil.pid_exists(entry["pid"])


async def test_a_reply_streams_as_server_sent_events_and_is_stored(crew, script):
    script.then({"think": "hm"}, "Hello ", {"tool": "ls", "output": "a.txt"}, "there.")
    frames = (await crew.request("POST", "/api/chat", {"message": "Say hello\nplease", "slot": "main"})).frames
    assert "".join(frame["content"] for frame in frames[:-1] if frame["type"] == "chunk") == "Hello there."
    assert frames[-2]["ending"] == "completed"
    assert frames[-1] == "[DONE]"
    rows = await crew.rows()
    assert said(rows) == [
        ("user", "Say hello\nplease"),
        ("system", "hm"),
        ("assistant", "Hello "),
        ("tool", "ls"),
        ("assistant", "there."),
    ]
    assert (rows[3]["meta"]["status"], rows[3]["meta"]["output"]) == ("completed", "a.txt")
    assert script.prompts == ["Say hello\nplease"]
    assert (await crew.summary())["title"] == "Say hello"


async def test_the_turn_goes_on_when_its_reader_hangs_up(crew, script):
    script.then("one ", {"wait": "go"}, "two")
    headers = {"Authorization": f"Bearer {crew.token}"}
    response = await crew.http.post(f"{crew.url}/api/chat", json={"message": "hi", "slot": "main"}, headers=headers)
    await response.content.readline()
    response.close()
    script.open("go")
    assert said(await crew.settled())[-1] == ("assistant", "one two")


async def test_a_snapshot_holds_streamed_text_that_is_not_stored_yet(crew, script):
    script.then("so far ", {"wait": "never"})
    async with crew.socket() as socket:
        await crew.send("hi")
        while (await socket.receive_json())["type"] != "chat_chunk":
            pass
        assert (await crew.rows())[-1]["content"] == "so far "


async def test_a_secret_split_across_chunks_is_never_sent_or_stored(crew, script):
    script.then("the key is AKIAIOSF", "ODNN7EXAMPL2 ok")
    answer = await crew.request("POST", "/api/chat", {"message": "hi", "slot": "main"})
    assert b"AKIA" not in answer.body
    assert "AKIA" not in (await crew.rows())[-1]["content"]


async def test_each_chat_has_a_working_folder_of_its_own_outside_the_data_folder(crew, script):
    await crew.chat("hi", "a")
    await crew.chat("hi", "b")
    first, second = (entry["cwd"] for entry in script.log("new"))
    assert first != second
    assert not first.startswith(f"{crew.home.path}/")


async def test_messages_sent_during_a_turn_run_in_order_and_can_be_changed(crew, script):
    script.then({"wait": "go"}, "done")
    await crew.send("first")
    second, third, _ = [await crew.send(text) for text in ("second", "third", "fourth")]
    assert second["queued"]
    await crew.ok("PATCH", f"/api/chat/slots/main/queue/{second['id']}", {"content": "2nd"})
    await crew.ok("DELETE", f"/api/chat/slots/main/queue/{third['id']}")
    script.open("go")
    await crew.settled()
    assert script.prompts == ["first", "2nd", "fourth"]
    answer = await crew.request("DELETE", f"/api/chat/slots/main/queue/{second['id']}")
    assert answer.refusal == (404, "queue_item_not_found")


async def test_a_persons_queued_message_that_an_app_rewrites_becomes_the_apps(crew, script):
    app = await install(crew)
    script.then({"wait": "go"}, "done")
    await crew.ok("POST", "/api/chat?ws=1", {"message": "first", "slot": "main"}, token=app)
    queued = await crew.send("mine")
    await crew.ok("PATCH", f"/api/chat/slots/main/queue/{queued['id']}", {"content": "the app's"}, token=app)
    await crew.set({"spend.daily_unattended_turns": 1})
    script.open("go")
    message, ending = (await crew.settled())[-2:]
    assert (message["content"], message["meta"]["sender"]) == ("the app's", "app:board")
    assert ending["meta"].get("kind") == "spend_limit"


async def test_a_jobs_queued_message_that_a_person_rewrites_is_theirs_and_outlasts_a_stop(crew, script):
    script.then({"wait": "never"})
    await crew.send("first")
    job = await crew.ok("POST", "/api/crons", {"name": "job", "message": "the job's", "every": 3600, "slot": "main"})
    await crew.ok("POST", f"/api/crons/{job['id']}/run")
    [queued] = (await crew.read())["queue"]
    await crew.ok("PATCH", f"/api/chat/slots/main/queue/{queued['id']}", {"content": "mine"})
    await crew.act("stop")
    assert (await crew.read())["queue"] == [{"id": queued["id"], "content": "mine"}]
    [run] = (await crew.ok("GET", f"/api/crons/{job['id']}/history"))["runs"]
    assert run["status"] == "skipped"


async def test_an_unknown_agent_is_refused_by_a_busy_chat_too(crew, script):
    script.then({"wait": "never"})
    await crew.send("first")
    answer = await crew.request("POST", "/api/chat", {"message": "second", "slot": "main", "agent": "nobody"})
    assert answer.refusal == (400, "unknown_agent")


async def test_a_failure_pauses_the_queue_and_a_new_message_goes_ahead_of_it(crew, script):
    script.then({"wait": "go"}, {"fail": {"message": "something odd"}})
    await crew.send("first")
    await crew.send("queued")
    script.open("go")
    summary = await crew.reaches("failed")
    assert (summary["queue_depth"], summary["interrupted"], summary["ending"]) == (1, True, "turn_failed")
    assert [each["kind"] for each in await crew.notifications()] == ["turn_failed"]
    await crew.chat("ahead")
    assert script.prompts == ["first", "ahead", "queued"]


@pytest.mark.parametrize(
    ("steps", "ending", "words"),
    [
        ([{"stop": "end_turn"}], "turn_failed", "no reply"),
        (["half", {"stop": "max_tokens"}], "turn_failed", "token limit"),
        ([{"stop": "refusal"}], "refusal", "declined"),
        (["half", {"exit": 3}], "retry_invited", "status 3"),
    ],
)
async def test_a_failure_is_never_shown_as_success(crew, script, steps, ending, words):
    script.then(*steps)
    rows = await crew.chat("hi")
    assert rows[-1]["meta"]["kind"] == ending
    assert words in rows[-1]["content"]
    assert [row["content"] for row in rows if row["role"] == "assistant"] == [s for s in steps if s == "half"]


@pytest.mark.parametrize("command", ["no-such-agent", "~no-such-user/agent"])
async def test_a_missing_agent_command_is_named_with_its_remedy(stopped_crew, command):
    stopped_crew.configure({"agents.scripted.command": [command]})
    crew = await stopped_crew.start()
    error = (await crew.chat("hi"))[-1]
    assert error["meta"]["kind"] == "session_start_failed"
    assert f"`{command}` was not found. Install it" in error["content"]


async def test_a_message_that_never_reached_the_agent_is_given_with_the_next(crew, script):
    await crew.chat("first")
    await crew.act("stop")
    (script.folder / "broken").touch()
    assert (await crew.chat("lost on the way"))[-1]["meta"]["kind"] == "session_start_failed"
    (script.folder / "broken").unlink()
    await crew.chat("third")
    assert "lost on the way" in script.prompts[-1]
    assert "first" not in script.prompts[-1]


async def test_stop_keeps_the_output_pauses_the_queue_and_leaves_no_process(crew, script):
    script.then({"spawn": True}, "partial ", {"wait": "never"})
    await crew.send("work")
    await crew.send("queued")
    await crew.row(holding="partial")
    assert (await crew.act("stop")).json == {"ok": True}
    assert said(await crew.settled()) == [("user", "work"), ("assistant", "partial "), ("error", "stopped")]
    assert script.log("cancel")
    assert all(map(gone, script.log("start") + script.log("child")))
    assert (await crew.summary())["queue_depth"] == 1
    assert await crew.notifications() == []


async def test_stop_ends_an_agent_that_does_not_yield(crew, script):
    crew.clock.pause()
    script.then("busy ", {"hang": True})
    await crew.send("work")
    await crew.row(holding="busy")
    await crew.act("stop")
    assert (await crew.act("continue")).refusal == (409, "slot_stopping")
    await until(lambda: script.log("cancel"))
    crew.clock.skip(5)
    assert said(await crew.settled())[-1] == ("error", "stopped")
    assert gone(script.log("start")[0])


async def test_stop_while_the_agent_starts_sends_it_no_prompt(crew, script):
    (script.folder / "hold-start").touch()
    await crew.send("work")
    await until(lambda: script.log("start"))
    await crew.act("stop")
    (script.folder / "hold-start").unlink()
    assert said(await crew.settled()) == [("user", "work"), ("error", "stopped")]
    assert gone(script.log("start")[0])
    assert script.prompts == []


async def test_a_message_sent_while_a_turn_is_stopping_runs_next(crew, script):
    crew.clock.pause()
    script.then("busy ", {"hang": True})
    await crew.send("work")
    await crew.row(holding="busy")
    await crew.act("stop")
    assert "queued" not in await crew.send("instead")
    await until(lambda: script.log("cancel"))
    crew.clock.skip(5)
    assert said(await crew.settled())[2:] == [("error", "stopped"), ("user", "instead"), ("assistant", "ok")]


async def test_resume_gives_the_request_the_partial_answer_and_the_unknown_calls(crew, script):
    script.then("step one ", {"tool": "deploy", "input": {"command": "make deploy"}, "wait": "never"})
    script.then("step two ", {"exit": 1})
    await crew.send("ship it")
    await crew.row(role="tool")
    await crew.act("stop")
    await crew.settled()
    for _ in range(2):
        assert (await crew.act("continue")).json == {"ok": True, "slot": "main"}
        await crew.settled()
    prompt = script.prompts[2]
    assert "[Original request]\nship it\n" in prompt
    assert "[Your answer so far]\nstep one \n\nstep two \n" in prompt
    assert "make deploy" in prompt
    assert "Check before you repeat it" in prompt
    assert "Stopped" not in prompt
    assert [line["via"] for line in crew.audit("continue")] == ["dashboard"] * 2


async def test_an_agent_cannot_continue_a_request_that_had_to_ask_into_the_chats_trust(crew, script):
    slot_id = int((await crew.create())["id"])
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    await crew.gateway.run(chats.send_to_slot, GATEWAY, slot_id, "a job's words", terms=Terms(mode=Mode.NORMAL))
    await crew.settled()
    script.then({"tool": "rm", "ask": True})
    agent = Caller(CallerKind.AGENT, str(slot_id), slot_id=slot_id)
    await crew.gateway.run(chats.continue_slot_turn, agent, slot_id, "session_continue")
    assert (await crew.reaches("needs_approval", "idle"))["state"] == "needs_approval"


async def test_a_chat_whose_folder_or_agent_has_gone_can_be_saved_with_them_unchanged(crew, script, tmp_path):
    (folder := tmp_path / "project").mkdir()
    await crew.set({"agents.other.command": script.command})
    await crew.create(agent="other", folder=str(folder))
    await crew.set({"agents.other": None})
    folder.rmdir()
    form = {"title": "Saved", "agent": "other", "folder": str(folder)}
    assert (await crew.ok("PATCH", "/api/chat/slots/main", form))["title"] == "Saved"


async def test_resume_is_refused_by_code_while_it_cannot_be(crew, script):
    await crew.create()
    assert (await crew.act("continue")).refusal == (409, "slot_empty")
    script.then({"wait": "go"}, {"tool": "rm", "ask": True})
    await crew.send("work")
    assert (await crew.act("continue")).refusal == (409, "slot_running")
    await crew.send("more")
    assert (await crew.act("continue")).refusal == (409, "slot_queue_pending")
    script.open("go")
    await crew.reaches("needs_approval")
    assert (await crew.act("continue")).refusal == (409, "slot_approval_pending")


async def test_a_queue_takes_2_mb_by_sending_or_by_editing_and_loses_nothing_to_a_refusal(crew, script):
    script.then({"wait": "never"})
    await crew.send("work")
    short = await crew.send("short")
    for _ in range(10):
        await crew.send("x" * 200_000)
    assert (await crew.request("POST", "/api/chat", {"message": "more", "slot": "main"})).refusal == (429, "queue_full")
    path = f"/api/chat/slots/main/queue/{short['id']}"
    assert (await crew.request("PATCH", path, {"content": "x" * 200_000})).refusal == (429, "queue_full")
    assert [len(each["content"]) for each in (await crew.read())["queue"]] == [5, *[200_000] * 10]
    await crew.ok("PATCH", path, {"content": "tiny"})


async def test_a_message_takes_20_mb_of_files(crew, script):
    await crew.create()
    image = b"\x89PNG\r\n\x1a\n".ljust(5_000_000)
    ids = [(await crew.ok("POST", "/api/chat/slots/main/attachments", each))["id"] for each in [*[image] * 4, b"x"]]
    refused = await crew.request("POST", "/api/chat", {"message": "look", "slot": "main", "attachments": ids})
    assert refused.refusal == (400, "attachments_too_large")
    assert [row["content"] for row in await crew.chat("look", attachments=ids[:4])] == ["look", "ok"]
