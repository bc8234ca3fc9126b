"""The agent's launch, its environment, and its sessions across a crash."""

import asyncio
import contextlib
import os
import signal
import socket

import acp
import pytest
from aiohttp import web
from support.mock_model import DEFAULT_REPLY, Call, Finish, MockModel


async def test_a_session_survives_kill_9_in_a_command_and_a_torn_log(unstarted):
    model, fifo = unstarted.model, unstarted.folder / "fifo"
    os.mkfifo(fifo)
    model.on("build", "Building.", Call("shell", {"command": "sleep 300 >fifo"}, id="functions.shell:0"))
    async with unstarted.running("openai", input_usd_per_million=10_000) as agent:
        chat = await agent.chat()
        await chat.say("hello")
        turn = asyncio.create_task(chat.say("build"))
        with await asyncio.to_thread(fifo.open) as held_by_the_command:
            agent.process.kill()
            assert await asyncio.wait_for(asyncio.to_thread(held_by_the_command.read), 30) == ""
        with pytest.raises(ConnectionError):
            await turn
    with agent.log_of(chat).open("a") as log:
        log.write('{"type":"result","call_')

    async with unstarted.running("anthropic", input_usd_per_million=10_000) as agent:
        chat = await agent.load(chat.id)
        await chat.say("go on")
        assert (chat.text("user_message_chunk"), chat.of("tool_call")[0]["status"]) == ("hellobuild", "failed")
        assert chat.of("usage_update")[-1]["cost"]["amount"] == 3
        roles, texts = zip(*model.requests[-1].messages, strict=True)
        assert roles == ("user", "assistant", "user", "assistant", "tool", "assistant", "user")
        assert texts[:4] == ("hello", DEFAULT_REPLY, "build", "Building.") and "interrupted" in texts[4]
        assert '"tool_use_id":"functions_shell_0"' in model.requests[-1].text

        model.on(lambda request: not request.tools, "A summary.")
        model.on("fill", "Full.", Finish(input_tokens=120_000))
        for prompt in "fill", "compact":
            await chat.say(prompt)
        compacted = model.requests[-1].messages
        await (await agent.load(chat.id)).say("again")
        assert model.requests[-1].messages[:-2] == compacted and ("assistant", "A summary.") in compacted
    assert agent.log_of(chat).stat().st_mode & 0o777 == 0o600


async def test_an_unknown_or_damaged_session_is_not_found(unstarted):
    async with unstarted.running(name="") as agent:
        damaged = await agent.chat()
        agent.log_of(damaged).write_text("nonsense\n")
        (agent.data / "outside.jsonl").touch()
        for session_id in "0" * 32, "../outside", damaged.id:
            with pytest.raises(acp.RequestError) as failure:
                await agent.load(session_id)
            assert failure.value.code == -32002
        agent.process.stdin.close()
        assert await agent.process.wait() == 0, "it ends by itself when its input does"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"name": ""}, "No model is configured"),
        ({"key": "", "base_url": ""}, "No API key"),
        ({"key": "sk-cut…"}, "holds a character"),
        ({"base_url": "localhost:11434"}, "http://"),
    ],
)
async def test_settings_that_cannot_work_name_the_cause_and_the_remedy(unstarted, settings, words):
    async with unstarted.running(**settings) as agent:
        message = str(await (await agent.chat()).fails("hi"))
    assert words in message and "run `kirocrew setup` or open Settings" in message


async def test_an_endpoint_that_refuses_the_connection_is_a_connection_failure(unstarted):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/v1"
        async with unstarted.running(base_url=f"http://me:password@{address}") as agent:
            failure = await (await agent.chat()).fails("hi")
    assert failure.data == {"failureKind": "connection"}
    assert f"Cannot reach http://{address}" in str(failure) and "server is running" in str(failure)


async def test_an_address_that_is_no_models_api_is_named_and_a_redirect_is_not_followed(unstarted, aiohttp_server):
    replies = [
        web.Response(text="<h1>Welcome</h1>", content_type="text/html"),
        web.Response(status=307, headers={"Location": f"{unstarted.model.url}/v1/chat/completions"}),
        web.Response(text="data: <h1>\n\n", content_type="text/event-stream"),
    ]

    async def reply(_):
        return replies.pop(0)

    app = web.Application()
    app.router.add_post("/chat/completions", reply)
    async with unstarted.running(base_url=str((await aiohttp_server(app)).make_url("/"))) as agent:
        chat = await agent.chat()
        for words in "not as a model's API does", "HTTP 307", "cannot be read":
            assert words in str(await chat.fails("hi"))
    assert not agent.model.requests


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_ambient_variables_reach_neither_the_endpoint_nor_a_command(unstarted, provider):
    async with contextlib.AsyncExitStack() as stack:
        elsewhere = await stack.enter_async_context(MockModel())
        env = {"MODEL_KEY": "stray", "HTTP_PROXY": elsewhere.url, "ORDINARY": "kept"}
        for prefix in "OPENAI", "ANTHROPIC":
            env |= {f"{prefix}_{name}": "stray" for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID")}
            env |= {f"{prefix}_BASE_URL": elsewhere.url, f"{prefix}_CUSTOM_HEADERS": "X-Extra: stray"}
        agent = await stack.enter_async_context(unstarted.running(provider, env, key="", key_env="MODEL_KEY"))
        environment = await (await agent.chat()).use("shell", command="env")
    assert "ORDINARY=kept" in environment and "stray" not in environment and "BUILTIN_AGENT" not in environment
    assert "stray" not in str(agent.model.requests[0].headers) and not elsewhere.requests


async def test_a_cancel_sent_with_its_prompt_is_not_missed(unstarted):
    async with unstarted.running() as agent:
        chat = await agent.chat()
        agent.process.send_signal(signal.SIGSTOP)  # So that it finds both in one read.
        turn = asyncio.create_task(chat.say("hi"))
        await asyncio.create_task(chat.cancel())
        agent.process.send_signal(signal.SIGCONT)
        result = await turn
    assert result.stop_reason == "cancelled" and not agent.model.requests
