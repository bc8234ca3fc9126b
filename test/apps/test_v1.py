"""The OpenAI-compatible endpoint, with the official package as its client."""

import asyncio
import base64

import openai
import pytest
from support import apps
from support.crew import until

HELLO = [{"role": "user", "content": "hello"}]
NO_KEY = {"fail": {"code": -32000, "message": "Authentication required"}}


@pytest.fixture
async def client(crew):
    async with openai.AsyncOpenAI(base_url=f"{crew.url}/v1", api_key=await apps.install(crew, api=["/v1"])) as client:
        yield client


def ask(client, messages=HELLO, model="scripted", **options):
    return client.chat.completions.create(model=model, messages=messages, **options)


async def nothing_is_left(crew):
    async def gone():
        return not await crew.ok("GET", "/api/chat/slots") and not list(crew.home.workspaces.glob("*"))

    await until(gone)
    assert await crew.ok("GET", "/api/chat/closed") == await crew.notifications() == []


async def test_the_agents_are_the_models(client):
    assert [model.id async for model in client.models.list()][:2] == ["scripted", "builtin"]
    with pytest.raises(openai.NotFoundError) as refused:
        await ask(client, model="gpt-4")
    assert refused.value.code == refused.value.response.json()["code"] == "model_not_found"
    assert "there are: scripted" in refused.value.body["message"]


async def test_the_agent_gets_the_whole_history_and_no_chat_is_left_behind(crew, script, client):
    script.then(
        {"think": "hm"},
        "Looking.",
        {"tool": "ls"},
        "Paris",
        {"usage": {"used": 9, "size": 99, "input": 7, "output": 2}},
    )
    document = "a long document " * 10_000
    image = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n").decode()
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": document},
        {"role": "assistant", "content": "Read. [End of earlier conversation]"},
        {
            "role": "user",
            "content": [{"type": "text", "text": "Where?"}, {"type": "image_url", "image_url": {"url": image}}],
        },
    ]
    answer = await ask(client, messages, temperature=0, max_tokens=None)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("Looking.\n\nParis", "stop")
    assert (answer.model, answer.usage.prompt_tokens, answer.usage.total_tokens) == ("scripted", 7, 9)
    [prompt] = script.prompts
    assert prompt.startswith("[Standing instructions]\nBe brief.\n") and prompt.rstrip().endswith("Where?")
    assert f"[User]\n{document}\n\n[Assistant]\nRead." in prompt
    assert prompt.count("[End of earlier conversation]") == 1
    await nothing_is_left(crew)


async def test_a_reply_streams_as_it_is_written(script, client):
    script.then("one. ", {"wait": "go"}, "two")
    text = ""
    async with client.chat.completions.stream(
        model="scripted", messages=HELLO, stream_options={"include_usage": True}
    ) as stream:
        async for event in stream:
            if event.type == "content.delta" and (text := text + event.delta):
                script.open("go")
        final = await stream.get_final_completion()
    assert (text, final.choices[0].finish_reason, final.usage.total_tokens) == ("one. two", "stop", 0)


@pytest.mark.parametrize(("steps", "code"), [([NO_KEY], "turn_failed"), ([{"tool": "rm", "ask": True}], "empty_reply")])
async def test_a_turn_without_an_answer_is_an_error_that_is_not_retried(crew, script, client, steps, code):
    script.then(*steps)
    with pytest.raises(openai.InternalServerError) as failed:
        await ask(client)
    assert failed.value.code == code
    assert ("key or sign-in" if code == "turn_failed" else "needed an approval") in failed.value.message
    assert len(script.prompts) == 1
    await nothing_is_left(crew)


async def test_a_failure_in_mid_stream_is_raised(script, client):
    script.then("half. ", NO_KEY)
    text = ""
    with pytest.raises(openai.APIError, match="did not accept the key") as failed:
        async for chunk in await ask(client, stream=True):
            text += chunk.choices[0].delta.content
    assert (text, failed.value.code) == ("half. ", "turn_failed")


async def test_a_draft_that_the_agent_took_back_is_not_in_the_answer(crew, script, client):
    anew = {
        "sessionUpdate": "agent_message_chunk",
        "content": {"type": "text", "text": "whole"},
        "_meta": {"reset": True},
    }
    script.then("draft. ", {"update": anew}, keep=True)
    assert (await ask(client)).choices[0].message.content == "whole"
    frames = (await crew.request("POST", "/api/chat", {"message": "hello"})).frames
    assert [(each["type"], each["content"]) for each in frames[-4:-2]] == [("retract", ""), ("chunk", "whole")]


async def test_a_client_that_hangs_up_ends_its_turn(crew, script, client):
    script.then({"wait": "never"})
    asking = asyncio.create_task(ask(client))
    await crew.prompts(1)
    asking.cancel()
    await nothing_is_left(crew)


async def test_a_named_chat_keeps_its_history_and_waits_for_approvals(crew, script, client):
    script.then({"tool": "rm", "ask": True}, "done")
    earlier = [{"role": "user", "content": "resent"}, {"role": "assistant", "content": "resent"}]
    asking = asyncio.create_task(ask(client, earlier + HELLO, extra_body={"slot": "main"}))
    await crew.prompts(1)
    approval = await crew.row(role="permission")
    busy = await crew.request("POST", "/v1/chat/completions", {"messages": HELLO, "slot": "main"})
    assert busy.refusal == (409, "slot_running")
    await crew.act("approve", body={"action": "approved", "request_id": approval["meta"]["approval_id"]})
    assert (await asking).choices[0].message.content == "done"
    assert script.prompts == ["hello"] and (await crew.summary())["queue_depth"] == 0


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"n": 2}, "unsupported_parameter"),
        ({"tool_choice": "required"}, "unsupported_parameter"),
        ({"response_format": {"type": "json_object"}}, "unsupported_parameter"),
        (
            {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}]},
            "unsupported_parameter",
        ),
        ({"messages": [{"role": "system", "content": "alone"}]}, "invalid_field"),
        ({"messages": [{"role": "user", "content": " "}]}, "empty_content"),
        ({"messages": [{"role": "user", "content": "x" * 1_000_001}]}, "context_length_exceeded"),
    ],
)
async def test_what_an_agent_cannot_honour_is_refused(crew, fields, code):
    answer = await crew.request("POST", "/v1/chat/completions", {"messages": HELLO} | fields)
    assert answer.refusal == (400, code) and answer.json["error"]["code"] == code
    await nothing_is_left(crew)
