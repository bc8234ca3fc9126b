"""The mock model is only worth testing against if the providers' own SDKs can read it."""

import asyncio
import sys

import anthropic
import openai
import pytest
from support import mock_model
from support.mock_model import DEFAULT_REPLY, Call, Fail, MockModel, Thought

HELLO = [{"role": "user", "content": "hello"}]


@pytest.fixture
async def model():
    async with MockModel() as model:
        model.on(lambda request: request.prompt == "hello", Thought("Hm."), "Hi ", "there.", Call("look", {"at": 1}))
        yield model


async def test_openai_sdk_reads_chat_completions_streamed_and_whole(model):
    async with openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="k") as client:
        async with client.chat.completions.stream(model="mock", messages=HELLO) as stream:
            streamed = await stream.get_final_completion()
        whole = await client.chat.completions.create(model="mock", messages=HELLO)
        assert [listed.id async for listed in client.models.list()] == ["mock"]
    for reply in streamed, whole:
        message = reply.choices[0].message
        assert (message.content, message.tool_calls[0].function.arguments) == ("Hi there.", '{"at": 1}')
        assert reply.usage.total_tokens == 120


async def test_openai_sdk_reads_responses(model):
    async with (
        openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key="k") as client,
        client.responses.stream(model="mock", input="hello") as stream,
    ):
        reply = await stream.get_final_response()
    assert (reply.output_text, reply.output[-1].arguments) == ("Hi there.", '{"at": 1}')


async def test_anthropic_sdk_reads_messages_and_failures(model):
    model.on("again", Fail("throttled", retry_after=7))
    async with anthropic.AsyncAnthropic(base_url=model.url, api_key="k", max_retries=0) as client:
        async with client.messages.stream(model="mock", max_tokens=99, messages=HELLO) as stream:
            streamed = await stream.get_final_message()
        whole = await client.messages.create(model="mock", max_tokens=99, messages=HELLO)
        with pytest.raises(anthropic.RateLimitError) as refused:
            await client.messages.create(model="mock", max_tokens=99, messages=[{"role": "user", "content": "again"}])
    assert refused.value.response.headers["retry-after"] == "7"
    for reply in streamed, whole:
        thought, text, call = reply.content
        assert (thought.thinking, text.text, call.input) == ("Hm.", "Hi there.", {"at": 1})


async def test_as_a_program_it_prints_its_port_and_gives_the_default_reply():
    process = await asyncio.create_subprocess_exec(sys.executable, mock_model.__file__, stdout=asyncio.subprocess.PIPE)
    try:
        port = int(await process.stdout.readline())
        async with openai.AsyncOpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="k") as client:
            reply = await client.chat.completions.create(model="mock", messages=HELLO)
        assert reply.choices[0].message.content == DEFAULT_REPLY
    finally:
        process.kill()
        await process.wait()
