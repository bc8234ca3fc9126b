"""Retries inside a turn, the stall watchdog, the time limit, and errors that come as text."""

import pytest
from support.crew import until

SERVER_ERROR = {"fail": {"message": "API Error: 500 Internal server error"}}


@pytest.fixture(autouse=True)
def paused_clock(stopped_crew):
    stopped_crew.clock.pause()


def codex(**meta):
    return {"update": {"sessionUpdate": "session_info_update", "_meta": {"codex": meta}}}


def message(text, message_id):
    content = {"type": "text", "text": text}
    return {"update": {"sessionUpdate": "agent_message_chunk", "content": content, "messageId": message_id}}


async def spoken(crew):
    return [row["content"] for row in await crew.rows(role="assistant")]


async def next_try(crew, attempt):
    """Waits for that retry to be shown, and skips its wait. Returns how long that was."""
    row = await crew.row(kind="transient_retry", holding=f"Retry {attempt} ")
    wait = row["meta"]["retry_at"] - crew.clock.now()
    await crew.run_out(wait)
    await crew.prompts(attempt + 1)
    return wait


async def test_a_server_error_is_tried_three_more_times_in_one_row_and_then_given_up(crew, script):
    script.then(SERVER_ERROR, keep=True)
    await crew.send("hi")
    for attempt in 1, 2, 3:
        await next_try(crew, attempt)
    rows = await crew.settled()
    assert [row["meta"].get("kind") for row in rows[1:]] == ["transient_retry", "transient_give_up"]
    assert script.prompts == ["hi"] * 4


async def test_a_retry_honours_the_wait_it_was_given_and_continues_rather_than_resends(crew, script):
    script.then("half ", {"fail": {"message": "Rate limit reached. Please try again in 100s."}})
    await crew.send("hi")
    assert await next_try(crew, 1) == 100
    await crew.settled()
    assert await spoken(crew) == ["half ", "ok"]
    assert (await crew.row(kind="transient_retry"))["meta"]["retry_at"] is None
    assert script.prompts[1].startswith("[Original request]\nhi\n")
    assert "[Your answer so far]\nhalf " in script.prompts[1]


async def test_a_lost_connection_is_tried_for_five_minutes(crew, script):
    script.then({"fail": {"message": "Connection error."}}, keep=True)
    await crew.send("hi")
    waits = [await next_try(crew, attempt) for attempt in range(1, 14)]
    assert waits == [1, 2, 4, 8, 16, *[30] * 8]
    assert (await crew.settled())[-1]["meta"]["kind"] == "transient_give_up"
    assert len(script.prompts) == 14


async def test_the_time_of_an_agents_own_retries_counts_and_they_are_shown(crew, script):
    retrying = codex(error={"willRetry": True, "additionalDetails": "high demand"})
    script.then({"wait": "go"}, retrying, codex(threadStatus={"type": "systemError"}), "Still high demand.\n\n")
    await crew.send("hi")
    await crew.prompts(1)
    crew.clock.skip(61)
    script.open("go")
    rows = await crew.settled()
    assert [(row["meta"]["kind"], row["meta"]["detail"]) for row in rows[1:]] == [
        ("transient_retry", "high demand"),
        ("transient_give_up", "Still high demand."),
    ]
    assert len(script.prompts) == 1


async def test_a_stall_is_tried_once_more_in_a_new_process(crew, script):
    script.then({"wait": "never"}, keep=True)
    await crew.send("hi")
    await crew.prompts(1)
    crew.clock.skip(301)
    await next_try(crew, 1)
    crew.clock.skip(301)
    assert (await crew.settled())[-1]["meta"]["kind"] == "retry_invited"
    assert (len(script.log("start")), len(script.prompts)) == (2, 2)


async def test_an_approval_stops_both_clocks_and_a_running_tool_only_the_watchdog(crew, script):
    script.then({"tool": "build", "ask": True, "wait": "never"})
    await crew.send("hi")
    asked = await crew.row(role="permission")
    crew.clock.skip(86_400)
    await crew.act("approve", body={"request_id": asked["meta"]["approval_id"], "action": "approved"})
    await until(lambda: script.log("permission"))
    crew.clock.skip(119 * 60 - 30)
    assert (await crew.read())["running"]
    assert not script.log("cancel")
    crew.clock.skip(90)
    rows = await crew.settled()
    assert (rows[-1]["meta"]["kind"], rows[1]["meta"]["status"]) == ("turn_timeout", "unknown")


async def test_a_retried_stream_replaces_its_row_for_those_who_follow_it(crew, script):
    script.then("First try ", codex(error={"willRetry": True, "message": "Reconnecting"}), "Second try.")
    shown = {}
    async with crew.socket() as socket:
        await crew.send("hi")
        while (frame := await socket.receive_json())["type"] != "chat_done":
            data = frame["data"]
            if frame["type"] == "chat_row" and data["role"] == "assistant":
                shown[data["meta"]["mid"]] = data["content"]
            elif frame["type"] == "chat_chunk":
                assert data["offset"] == len(shown[data["mid"]])
                shown[data["mid"]] += data["content"]
    assert list(shown.values()) == await spoken(crew) == ["Second try."]
    assert (await crew.row(role="assistant"))["meta"]["retracted"] == "First try "


async def test_an_error_that_comes_as_text_is_not_kept_or_replayed_as_the_models(stopped_crew, script):
    stopped_crew.configure({"agents.scripted.env": script.env | {"SCRIPTED_NAME": "claude-agent-acp"}})
    crew = await stopped_crew.start()
    error = message("Invalid API key", "5a87db44-b866-4d45-b796-57431f812d40")
    script.then(message("So far. ", "msg_a"), error, {"fail": {"code": -32000, "message": "Authentication required"}})
    script.then(
        message("More. ", "msg_b"),
        message("Something went amiss", "msg_b"),
        {"fail": {"message": "Something went amiss"}},
    )
    assert (await crew.chat("hi"))[-1]["meta"]["kind"] == "auth"
    await crew.act("continue")
    await crew.settled()
    assert await spoken(crew) == ["So far. ", "More. "]
    assert "API key" not in script.prompts[1]
    assert [entry["mode"] for entry in script.log("mode")] == ["default"] * 2


async def test_an_agent_that_asks_its_model_in_a_loop_is_ended(stopped_crew, script):
    stopped_crew.configure({"agents.scripted.env": script.env | {"SCRIPTED_NAME": "OpenCode"}})
    crew = await stopped_crew.start()
    script.then(*(message("The answer begins ", f"msg_{number}") for number in range(20)), {"wait": "never"})
    await crew.send("hi")
    await next_try(crew, 1)
    await crew.settled()
    assert await spoken(crew) == ["The answer begins ", "ok"]
    assert len(script.log("start")) == 2
