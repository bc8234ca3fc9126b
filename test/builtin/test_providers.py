"""Turns and failures, on both providers' wire formats."""

import asyncio
import email.utils
import time

import pytest
import pytest_asyncio
from acp.schema import ImageContentBlock
from support.mock_model import DEFAULT_REPLY, Call, Drop, Fail, Finish, Thought, Unfinished, Wait, tool_result

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module", params=["openai", "anthropic"])
async def agent(shared, request):
    return await shared(request.param)


@pytest_asyncio.fixture(loop_scope="module")
async def chat(agent, tmp_path):
    return await agent.chat(folder=tmp_path)


@pytest.fixture
def model(agent):
    return agent.model


def conversation(request):
    return [message for message in request.messages if message[0] != "system"]


def summarising(request):
    return not request.tools


async def test_a_reply_streams_as_it_arrives_with_reasoning_apart(model, chat):
    pause = Wait()
    model.on("hi", Thought("Hm."), "Grüß ", pause, "dich 🌍")
    turn = asyncio.create_task(chat.say("hi"))
    await chat.until(lambda: chat.text() == "Grüß ")
    pause.release.set()
    assert (await turn).stop_reason == "end_turn"
    assert (chat.text("agent_thought_chunk"), chat.text()) == ("Hm.", "Grüß dich 🌍")


async def test_the_model_gets_the_key_and_the_earlier_turns(agent, model, chat):
    await chat.say("one")
    await chat.say("two")
    request = model.requests[-1]
    assert conversation(request) == [("user", "one"), ("assistant", DEFAULT_REPLY), ("user", "two")]
    assert request.headers["Authorization"] == f"Bearer {agent.key}"
    assert len(chat.of("agent_message_chunk")) < 40, "chunks that arrive together leave together"


async def test_usage_is_reported_for_the_turn_and_cost_for_the_session(agent, model, chat):
    model.on("", "ok", Finish(input_tokens=1000, output_tokens=200))
    await chat.say("one")
    await chat.say("two")
    assert agent.last_result["usage"] == {"inputTokens": 1000, "outputTokens": 200, "totalTokens": 1200}
    update = chat.of("usage_update")[-1]
    assert (update["used"], update["size"], update["cumulativeUsage"]["totalTokens"]) == (1200, 128_000, 2400)
    assert update["cost"] == {"amount": pytest.approx(0.012), "currency": "USD"}


async def test_an_image_reaches_the_model(agent, model, chat):
    await chat.say("what is this?", ImageContentBlock(type="image", data="aGk=", mime_type="image/png"))
    blocks = model.requests[-1].body["messages"][-1]["content"]
    expected = {
        "openai": {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}},
        "anthropic": {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}},
    }
    assert expected[agent.provider] in blocks


async def test_the_folders_guide_is_read_anew_for_each_prompt(model, chat, tmp_path):
    await chat.say("one")
    (tmp_path / "AGENTS.md").write_bytes(b"\xef\xbb\xbfUse tabs.\r\nBe brief.")
    await chat.say("two")
    assert ["\\n\\nUse tabs.\\nBe brief." in request.text for request in model.requests] == [False, True]


async def test_several_calls_run_in_order_and_go_back_with_their_reasoning(agent, model, chat):
    write, read = Call("write", {"path": "a.txt", "content": "alpha"}), Call("read", {"path": "a.txt"})
    model.on("go", Thought("Plan."), "Working.", write, read)
    model.on(tool_result("alpha"), " Done.")
    result = await chat.say("go")
    assert (result.stop_reason, chat.text()) == ("end_turn", "Working. Done.")
    assert agent.last_result["usage"]["totalTokens"] == 240
    assert model.requests[-1].results == ["Wrote a.txt.", "alpha"]
    messages = model.requests[-1].body["messages"]
    if agent.provider == "openai":
        assert messages[-3]["reasoning_content"] == "Plan."
        assert [message["tool_call_id"] for message in messages[-2:]] == [write.id, read.id]
    else:
        assert messages[-2]["content"][0] == {"type": "thinking", "thinking": "Plan.", "signature": "signed"}
        assert [block["tool_use_id"] for block in messages[-1]["content"]] == [write.id, read.id]


async def test_calls_that_share_an_index_are_told_apart_by_their_ids(model, chat):
    model.on("go", *(Call("shell", {"command": f"printf {word}"}, index=0) for word in ("a", "b", "c")))
    await chat.say("go")
    assert model.requests[-1].results == ["a", "b", "c"]


async def test_the_model_is_told_of_a_call_that_makes_no_sense(model, chat):
    model.on("go", Call("read", '{"path": '), Call("fly"), Call("read", {"file": "a"}))
    await chat.say("go")
    broken, unknown, misnamed = model.requests[-1].results
    assert "not a JSON object" in broken and "no tool named fly" in unknown and "`file`" in misnamed
    assert not chat.asked


async def test_a_reply_cut_at_its_length_runs_none_of_its_calls(model, chat):
    model.on("go", "Well", Call("shell", {"command": "true"}), Finish("length"))
    assert (await chat.say("go")).stop_reason == "max_tokens"
    assert not chat.of("tool_call")


async def test_cancel_closes_the_stream_and_keeps_what_was_said(model, chat):
    pause = Wait()
    model.on("long", "So far", pause)
    turn = asyncio.create_task(chat.say("long"))
    await chat.until(chat.text)
    assert (await chat.fails("meanwhile")).data == {"failureKind": "busy"}
    await chat.cancel()
    assert (await turn).stop_reason == "cancelled"
    await asyncio.wait_for(pause.abandoned.wait(), 30)
    await chat.say("next")
    assert conversation(model.requests[-1]) == [("user", "long"), ("assistant", "So far"), ("user", "next")]


@pytest.mark.parametrize(
    ("steps", "data", "words"),
    [
        ([Fail("server")], {"failureKind": "server"}, "error of its own"),
        ([Fail("overloaded")], {"failureKind": "server"}, "verloaded"),
        ([Fail("throttled", 7)], {"failureKind": "throttled", "retryAfter": 7}, "rate"),
        ([Fail("throttled", "soon")], {"failureKind": "throttled"}, "rate"),
        ([Fail("auth")], {"failureKind": "auth"}, "API key. To enter another, run `kirocrew setup`"),
        ([Fail("unknown_model")], {"failureKind": "entitlement"}, "does not have the model “mock”"),
        ([Fail("quota")], {"failureKind": "usage_limit"}, "out of credit"),
        ([Fail("overflow")], {"failureKind": "context_overflow"}, "Send less"),
        ([Drop()], {"failureKind": "connection"}, "Cannot reach"),
        (["Half", Drop()], {"failureKind": "connection"}, "127.0.0.1"),
        (["Half", Unfinished()], {"failureKind": "connection"}, "broke off"),
        (["Half", Fail("overloaded")], {"failureKind": "server"}, "verloaded"),
        (["Half", Fail("throttled")], {"failureKind": "throttled"}, "rate"),
    ],
)
async def test_a_failure_has_an_exact_kind_and_is_not_retried(model, chat, steps, data, words):
    model.on("first", *steps)
    failure = await chat.fails("first")
    assert (failure.data, len(model.requests)) == (data, 1)
    assert words in str(failure)
    assert (await chat.say("second")).stop_reason == "end_turn"


async def test_retry_after_may_be_a_date(model, chat):
    model.on("hi", Fail("throttled", email.utils.formatdate(time.time() + 3600, usegmt=True)))
    assert (await chat.fails("hi")).data["retryAfter"] == pytest.approx(3600, abs=120)


async def test_a_key_that_the_provider_quotes_is_hidden(agent, model, chat):
    model.on("hi", Fail("auth", message=f"Incorrect API key provided: {agent.key}"))
    assert str(await chat.fails("hi")).endswith("provided: [API key hidden]")


async def test_a_retried_prompt_is_not_given_twice(model, chat):
    model.on("hi", Fail("server"), times=1)
    await chat.fails("hi")
    await chat.say("hi")
    assert conversation(model.requests[-1]) == [("user", "hi")]


@pytest.mark.parametrize("step", [Fail("server", message="image input is not supported"), Finish("refusal")])
async def test_a_prompt_that_the_model_cannot_take_does_not_spoil_later_turns(model, chat, step):
    model.on("bad", step)
    await chat.say("one")
    await asyncio.gather(chat.say("bad"), return_exceptions=True)
    await chat.say("two")
    assert conversation(model.requests[-1]) == [("user", "one"), ("assistant", DEFAULT_REPLY), ("user", "two")]


async def test_a_nearly_full_history_is_summarised_before_the_next_request(model, chat):
    model.on(summarising, "The code word is heron.")
    model.on("remember", "Noted.", Finish(input_tokens=100_000))
    await chat.say("remember heron")
    await chat.say("what was it?")
    _, summary, answer = model.requests
    assert "remember heron" in summary.prompt and "what was it?" not in summary.prompt
    assert conversation(answer)[1:] == [("assistant", "The code word is heron."), ("user", "what was it?")]
    assert chat.text() == "Noted." + DEFAULT_REPLY


async def test_a_summary_in_mid_turn_keeps_the_prompt_word_for_word(model, chat):
    model.on(summarising, "I listed the folder.")
    model.on("tidy up", Call("search"), Finish(input_tokens=100_000), times=1)
    await chat.say("tidy up")
    assert "Nothing was found" in model.requests[1].prompt
    assert model.requests[2].prompt.startswith("tidy up\n\n(You have already begun")


async def test_an_overflow_is_met_by_summarising_in_pieces_that_fit(model, chat):
    for number in range(4):
        await chat.say(f"fact{number} " + "padding " * 500)
    model.on(lambda request: len(request.text) > 8000, Fail("overflow"))
    model.on(summarising, "Summary.")
    assert (await chat.say("and now?")).stop_reason == "end_turn"
    read = "".join(request.prompt for request in model.requests if summarising(request) and len(request.text) <= 8000)
    assert all(f"fact{number}" in read for number in range(4))


async def test_a_prompt_too_large_by_itself_costs_no_history(model, chat):
    await chat.say("one")
    model.on("huge", Fail("overflow"))
    assert (await chat.fails("huge " * 120_000)).data == {"failureKind": "context_overflow"}
    await chat.say("two")
    assert conversation(model.requests[-1]) == [("user", "one"), ("assistant", DEFAULT_REPLY), ("user", "two")]


async def test_a_second_overflow_ends_the_turn(model, chat):
    await chat.say("one")
    model.on(lambda request: request.tools, Fail("overflow"))
    assert (await chat.fails("two")).data == {"failureKind": "context_overflow"}
    assert [summarising(request) for request in model.requests] == [False, False, True, False]
