"""The gateway's tools, with the official MCP SDK as the client."""

import contextlib
import json

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


def agent_token(script):
    [server] = script.log("new")[-1]["mcp"]
    return server["headers"][0]["value"].removeprefix("Bearer ")


@contextlib.asynccontextmanager
async def tools(crew):
    """Calls tools as the agent that was started last."""
    [server] = crew.script.log("new")[-1]["mcp"]
    headers = {header["name"]: header["value"] for header in server["headers"]}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
        Client(streamable_http_client(server["url"], http_client=http)) as client,
    ):

        async def call(name, **arguments):
            text = (await client.call_tool(name, arguments)).content[0].text
            return json.loads(text) if text[0] in "[{" else text

        call.client = client
        yield call


async def test_the_tools_are_listed_with_their_schemas(crew):
    await crew.chat("hi")
    async with tools(crew) as call:
        listed = {tool.name: tool for tool in (await call.client.list_tools()).tools}
        refused = await call.client.call_tool("note", {"content": " "})
    assert {"recall", "note", "notify", "session_retry", "session_continue"} <= listed.keys()
    assert listed["note"].input_schema["required"] == ["content"]
    assert listed["recall"].annotations.read_only_hint
    assert refused.is_error
    assert "empty_content" in refused.content[0].text


async def test_recall_searches_pages_and_reads_only_its_own_chat(crew):
    await crew.create("other")
    await crew.note("Über secret of another chat", "other")
    await crew.create()
    await crew.note("x" * 5000 + " ÜBER the build failed " + "y" * 5000, source="ci")
    await crew.chat("über 100% of it")
    async with tools(crew) as call:
        message, note = await call("recall", query="Über")
        assert (message["role"], note["source"]) == ("user", "ci")
        assert "the build failed" in note["content"]
        assert len(note["content"]) == 2000
        assert len((await call("recall", id=note["id"]))[0]["content"]) == 10_023
        assert [row["id"] for row in await call("recall", before=message["id"])] == [note["id"]]
        assert [row["id"] for row in await call("recall", notes_only=True)] == [note["id"]]
        assert await call("recall", id=note["id"] - 1) == "Nothing matches."


async def test_an_incognito_chat_gives_nothing_to_recall_or_to_a_notification(crew):
    await crew.create(memory_mode="incognito")
    await crew.chat("private words")
    async with tools(crew) as call:
        assert "left out of recall" in await call("recall")
        await call("notify", text="private words")
    assert [(each["title"], each["body"]) for each in await crew.notifications()] == [("A private chat", "")]


async def test_an_agents_note_is_held_and_its_notification_is_not(crew, script):
    script.then({"wait": "go"}, "done")
    await crew.send("work")
    await crew.prompts(1)
    async with tools(crew) as call:
        assert (await call("note", content="remember the tests"))["visibleDeferred"]
        await call("notify", text="I need the password")
        assert (await call("session_continue"))["code"] == "slot_running"
    assert [(each["body"], each["url"]) for each in await crew.notifications()] == [
        ("I need the password", "/chat/main")
    ]
    script.open("go")
    assert (await crew.settled())[-1]["meta"]["source"] == "agent"


async def test_retry_needs_an_interrupted_turn_and_continue_does_not(crew, script):
    await crew.chat("work")
    script.then({"stop": "refusal"})
    async with tools(crew) as call:
        assert (await call("session_retry"))["code"] == "slot_not_interrupted"
        assert await call("session_continue") == "A new turn has started."
        await crew.reaches("failed")
        assert await call("session_retry") == "The turn has been resumed."
    assert (await crew.settled())[-1]["content"] == "ok"
    assert [line["via"] for line in crew.audit("continue")] == ["session_continue", "session_retry"]


@pytest.mark.parametrize("action", ["stop", "close"])
async def test_an_agents_token_opens_nothing_else_and_dies_with_its_process(crew, script, action):
    await crew.chat("hi")
    token, ping = agent_token(script), {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert (await crew.ok("POST", "/api/mcp", ping, token=token))["result"] == {}
    assert (await crew.request("POST", "/api/chat/mode", {"mode": "trust", "slot": "main"}, token=token)).status == 403
    await (crew.act("stop") if action == "stop" else crew.request("DELETE", "/api/chat/slots/main"))
    assert (await crew.request("POST", "/api/mcp", ping, token=token)).refusal == (403, "auth_required")
