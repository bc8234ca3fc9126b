"""The replay for an agent that has no memory of a chat, and Compress."""

import re

import pytest
from support import apps
from support.crew import until

from kirocrew.chat import recall, rows, slots
from kirocrew.chat.model import Role

OVERFLOW = {"fail": {"message": "Prompt is too long"}}
SUMMARISE = "Summarise the conversation"


async def with_history(crew, *said):
    """Rows from before this agent, as pairs of role and text."""
    await crew.create()

    def write(tx):
        slot = slots.named(tx, "main")
        for role, text in said:
            rows.add(tx, slot, Role(role), text, "note" if role == "inject" else "")
        return slot.id

    return await crew.gateway.run(write)


def exchanges(count, size):
    return [(role, f"{role}{n} ".ljust(size, ".")) for n in range(count) for role in ("user", "assistant")]


async def test_the_replay_has_the_opening_request_and_the_newest_rows_that_fit_but_no_notice(crew, script):
    notices = [(role, "a notice") for role in ("system", "error", "tool", "permission")]
    await with_history(crew, ("user", "the opening"), *exchanges(20, 5000), *notices)
    await crew.note("n" * 3000)
    await crew.chat("the current one")
    [prompt] = script.prompts
    replay, _, rest = prompt.partition("[End of earlier conversation]")
    assert replay.startswith("[Earlier conversation]\n[User]\nthe opening\n")
    assert re.findall(r"\w+\d+ (?=\.)", replay) == [text.rstrip(".") for _, text in exchanges(20, 20)[-15:]]
    assert replay.count("." * 4980) == 15
    assert "\n" + "n" * 1988 + "…[truncated]\n" in replay
    assert "a notice" not in prompt
    assert prompt.count("the current one") == 1
    assert "n" * 3000 in rest  # The queued entry is delivered all the same.


async def test_notes_take_ten_rows_and_a_quarter_at_most_and_one_that_does_not_fit_is_passed_over(crew):
    notes = [("inject", text) for text in (*map(str, range(20)), "a" * 900, "b" * 900)]
    slot_id = await with_history(crew, ("user", "hi"), *notes)
    replayed = recall.replay(crew.gateway.db, slot_id, rows.NEWEST, budget=4000)
    assert [row.content for row in replayed] == ["hi", *map(str, range(11, 20)), "b" * 900]


@pytest.mark.parametrize(("later", "opening"), [(100, 70_000), (30_000, 60_000)])
async def test_a_long_opening_request_is_clipped_only_to_leave_room(crew, later, opening):
    slot_id = await with_history(crew, ("user", "o" * 70_000), ("assistant", "a" * later))
    replayed = recall.replay(crew.gateway.db, slot_id, rows.NEWEST)
    assert [len(row.content) for row in replayed] == [opening, min(later, 20_000)]


async def test_readers_bounded_by_rows_count_notes_apart(crew):
    slot_id = await with_history(crew, *exchanges(70, 1), *[("inject", "note")] * 150)
    db = crew.gateway.db
    recap, summarised = recall.recap(db, slot_id, 20), recall.to_summarise(db, slot_id, rows.NEWEST, recall.BUDGET)
    assert [row.role == "inject" for row in recap] == [False] * 20 + [True] * 20
    assert [row.role == "inject" for row in summarised] == [False] * 101 + [True] * 100


async def test_compress_summarises_in_a_session_of_its_own_shrinking_its_input_and_goes_on(crew, script):
    await with_history(crew, ("user", "the opening"), *exchanges(20, 1000))
    script.then(OVERFLOW).then(OVERFLOW, match=SUMMARISE)
    script.then({"think": "hm"}, {"tool": "rm", "ask": True}, "The gist.", match=SUMMARISE)
    assert (await crew.chat("the request"))[-1]["meta"]["kind"] == "context_overflow"
    await crew.ok("POST", "/api/chat/slots/main/compress")
    assert (await crew.settled())[-1]["content"] == "ok"
    assert [(row["role"], row["content"]) for row in await crew.rows(kind="summary")] == [("system", "The gist.")]
    assert [entry["outcome"] for entry in script.log("permission")] == ["reject_once"]

    _, whole, halved, going_on = script.prompts
    assert len({entry["session"] for entry in script.log("prompt")}) == 4
    assert len(halved) < 0.55 * len(whole)
    assert all(words in halved for words in ("the opening", "assistant19", "the request"))
    assert going_on.startswith("[Summary of the conversation]\nThe gist.\n")
    assert "[Original request]\nthe request\n" in going_on
    assert "assistant19" not in going_on
    assert (await crew.act("compress")).refusal == (409, "slot_not_interrupted")

    await crew.chat("later")
    assert script.prompts[-1] == "later"
    await crew.ok("PATCH", "/api/chat/slots/main", {"folder": str(script.folder)})
    await crew.chat("elsewhere")
    assert re.findall(r"The gist|the opening|the request|later|assistant\d", script.prompts[-1]) == [
        "The gist",
        "the opening",
        "later",
    ]


async def test_compress_that_fails_leaves_no_summary_and_a_resume_takes_it_up(crew, script):
    await with_history(crew, *exchanges(2, 1000))
    script.then(OVERFLOW).then("Half a summ", {"stop": "refusal"})
    await crew.chat("the request")
    await crew.act("compress")
    await crew.settled()
    assert not await crew.rows(kind="summary")
    script.then("The gist.", match=SUMMARISE)
    await crew.act("continue")
    assert [row["content"] for row in (await crew.settled())[-2:]] == ["The gist.", "ok"]


async def test_a_summary_of_an_apps_chat_is_not_replayed_once_it_is_linked_elsewhere(crew, script):
    token = await apps.install(crew)
    script.then(OVERFLOW).then("The app's secret.")
    await crew.ok("POST", "/api/chat?ws=1", {"message": "the request", "slot": "main"}, token=token)
    await crew.settled()
    await crew.ok("POST", "/api/chat/slots/main/compress", token=token)
    await crew.settled()
    assert "secret" in script.prompts[-1]
    await crew.link_elsewhere()
    await crew.chat("linked")
    assert "secret" not in script.prompts[-1]
    assert "the request" in script.prompts[-1]


async def test_a_link_while_the_agent_starts_keeps_the_turn_out_of_the_session_that_knows_an_apps_note(crew, script):
    token = await apps.install(crew)
    await crew.ok("POST", "/api/chat/slots", {"name": "main"}, token=token)
    await crew.ok("POST", "/api/chat/slots/main/note", {"content": "for the app's chat"}, token=token)
    await crew.chat("hello")
    await crew.restart()
    (script.folder / "hold-start").touch()
    await crew.send("next")
    await until(lambda: len(crew.gateway.runner.pool))
    await crew.link_elsewhere()
    (script.folder / "hold-start").unlink()
    await crew.settled()
    first, second = script.log("prompt")
    assert first["session"] != second["session"]
    assert "for the app's chat" not in script.prompts[1]
