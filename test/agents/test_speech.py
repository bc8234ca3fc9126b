"""A stream that an agent begins again is said once, and text that is merely repetitive is all said."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kirocrew.agents import acp
from kirocrew.agents.speech import Restarts, Retract, Speech

PAUSE = 2.0
USAGE = acp.UsageUpdate(1, 2)
TOOL = acp.ToolCall("call")
RETRYING = acp.SessionInfo({"codex": {"error": {"willRetry": True, "additionalDetails": "stream disconnected"}}})


def text(words, message=None, **meta):
    return acp.TextChunk(acp.Content("text", words), message, meta)


def said(restarts, *steps):
    speech, now, edits = Speech(restarts), 0.0, []
    for step in steps:
        if step is PAUSE:
            now += PAUSE
        else:
            edits += speech.hear(text(step) if isinstance(step, str) else step, now)
    shown = ""
    for edit in [*edits, *speech.finish(None)]:
        shown = shown[: -edit.count] if isinstance(edit, Retract) else shown + edit.text
    return shown


@pytest.mark.parametrize(
    ("steps", "shown"),
    [
        (["The answer is ", "fo", PAUSE, "The ans", "wer is four."], "The answer is four."),
        (["The answer is fi", PAUSE, "The answer is ", "four."], "The answer is four."),
        (["The answer is ", PAUSE, "The answer is ", PAUSE, "The", PAUSE, " answer is four."], "The answer is four."),
        (["The answer is fo", PAUSE, "The answer is"], "The answer is fo"),
        ([text("The answer is ", "a"), text("The answer is four.", "b")], "The answer is four."),
        (["The answer is ", PAUSE, "The end."], "The answer is The end."),
        (["ha ", PAUSE, "ha ", PAUSE, "ha "], "ha ha ha "),
        (["Say it again. ", PAUSE, "Say it again. ", "Say it again. "], "Say it again. " * 3),
        (["Say it again. " * 2, PAUSE, "Say it again. " * 2], "Say it again. " * 4),
        (["Say it again. ", TOOL, PAUSE, "Say it again. "], "Say it again. " * 2),
    ],
)
def test_an_agent_that_does_not_mark_a_retry_is_judged_by_a_pause_and_its_words(steps, shown):
    assert said(Restarts.UNMARKED, *steps) == shown


@pytest.mark.parametrize(
    ("restarts", "steps", "shown"),
    [
        (Restarts.ANNOUNCED, ["Kept. ", USAGE, "One", RETRYING, "Two"], "Kept. Two"),
        (Restarts.ANNOUNCED, ["One", RETRYING], "One"),
        (Restarts.ANNOUNCED, ["One", text("Two", reset=True)], "Two"),
        (Restarts.ANNOUNCED, ["Say it again. ", PAUSE, text("Say it again. ", "b")], "Say it again. " * 2),
        (Restarts.AS_NEW_MESSAGE, [text("One", "msg_a"), text("Two", "msg_b")], "Two"),
        (Restarts.AS_NEW_MESSAGE, [text("One", "msg_a"), USAGE, text("Two", "msg_b")], "OneTwo"),
        (
            Restarts.AS_NEW_MESSAGE,
            [text("One", "msg_a"), text("Two", "5a87db44-b866-4d45-b796-57431f812d40")],
            "OneTwo",
        ),
    ],
)
def test_a_marked_retry_replaces_only_the_draft_that_was_cut(restarts, steps, shown):
    assert said(restarts, *steps) == shown


def test_gemini_has_failed_if_no_usage_follows_its_last_retry():
    speech = Speech(Restarts.ANNOUNCED)
    notice = acp.ThoughtChunk(acp.Content("text", "[Retry 3/4] ECONNRESET. Retrying in 4s..."))
    assert [edit.text for update in (notice, text("Half")) for edit in speech.hear(update, 0)] == ["Half"]
    assert speech.failure().kind == "connection"
    assert not list(speech.hear(USAGE, 0))
    assert speech.failure() is None


@settings(max_examples=50)
@given(st.sampled_from(Restarts), st.lists(st.sampled_from(["Say it again. ", "Say it ", "a", "\n"]), max_size=30))
def test_without_a_sign_of_a_retry_every_character_is_said(restarts, chunks):
    assert said(restarts, *chunks) == "".join(chunks)
