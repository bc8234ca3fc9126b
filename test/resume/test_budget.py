"""The budget of automatic resumes, and its pause notice."""

import pytest
from resume.steps import DIE, FINISH, LIMIT, failed, notified, resumed, resumes, working

from kirocrew.callers import GATEWAY
from kirocrew.dashboard import chat_handlers as chats

PAUSED = "auto_resume_paused"
WINDOW = 3600


async def spend_it(crew):
    await crew.set({LIMIT: 1})
    await failed(crew)
    assert (await resumed(crew))["state"] == "paused"


async def a_program_fails(crew):
    """The chat's summary after a turn that no person asked for."""
    crew.script.will(*DIE)
    await crew.gateway.run(chats.send_to_slot, GATEWAY, int((await crew.summary())["id"]), "from a program")
    await crew.settled()
    return await crew.summary()


async def notices(crew):
    """How many rows, notifications and audit lines say that the budget is spent."""
    return (
        len(await crew.rows(role="system", kind=PAUSED)),
        (await notified(crew)).count(PAUSED),
        len(crew.audit(PAUSED)),
    )


async def test_restarts_and_errors_draw_on_one_budget_for_each_chat(crew, script):
    await working(crew)
    script.will(*DIE)
    await crew.restart({LIMIT: 2})
    await resumes(crew, at_least=1)
    await crew.settled()
    assert (await resumed(crew))["state"] == "paused"
    assert [(card["cause"], card["attempt"]) for card in await resumes(crew)] == [("restart", 1), ("error", 2)]
    assert (await failed(crew, "other"))["resume_attempt"] == 1


async def test_a_spent_budget_is_announced_once_however_many_failures_follow(crew):
    await spend_it(crew)
    await a_program_fails(crew)
    await crew.restart()
    assert (await a_program_fails(crew))["state"] == "paused"
    assert await notices(crew) == (1, 1, 1)
    (notification,) = await crew.notifications()
    assert (notification["title"], notification["url"]) == ("the request", "/chat/main")


async def test_the_window_moving_on_wakes_nothing_and_a_budget_spent_anew_gets_a_new_notice(crew):
    await spend_it(crew)
    crew.clock.skip(2 * WINDOW)
    await crew.restart()
    assert (await crew.summary())["state"] == "paused"
    assert (await a_program_fails(crew))["resume_attempt"] == 1
    await resumed(crew)
    assert await notices(crew) == (2, 2, 2)


@pytest.mark.parametrize("how", ["message", "Resume"])
async def test_a_person_resets_the_budget(crew, how):
    await spend_it(crew)
    await (crew.send("again") if how == "message" else crew.ok("POST", "/api/chat/slots/main/continue"))
    assert (await crew.reaches("resuming", "paused"))["resume_attempt"] == 1
    await resumed(crew)
    assert await notices(crew) == (2, 2, 2)


async def test_a_refused_message_a_note_and_a_programs_success_reset_nothing(crew, script):
    await spend_it(crew)
    assert (await crew.request("POST", "/api/chat", {"slot": "main", "message": " "})).status == 400
    await crew.note("a note")
    script.will(*FINISH)
    await crew.gateway.run(chats.continue_slot_turn, GATEWAY, int((await crew.summary())["id"]), "test")
    await crew.settled()
    assert (await a_program_fails(crew))["state"] == "paused"


@pytest.mark.parametrize(
    ("stamp", "state"),
    [(-WINDOW, "paused"), (-WINDOW - 0.001, "resuming"), (1, "paused"), ("yesterday", "paused"), (None, "paused")],
)
async def test_a_stamp_counts_for_exactly_one_window_and_one_that_cannot_be_placed_spends_all(crew, stamp, state):
    crew.clock.now = lambda: 2e9
    await crew.set({LIMIT: 1 if isinstance(stamp, int | float) and stamp < 0 else 20})
    slot_id = int((await crew.create())["id"])
    at = 2e9 + stamp if isinstance(stamp, int | float) else stamp
    await crew.gateway.run(lambda tx: tx.insert("resume_stamps", slot_id=slot_id, at=at))
    assert (await a_program_fails(crew))["state"] == state
    assert (await crew.act("continue")).status == 200


async def test_a_limit_that_is_lowered_during_a_countdown_holds(crew):
    await failed(crew)
    await resumed(crew)
    await crew.set({LIMIT: 1})
    crew.clock.skip(60)
    await crew.reaches("paused")
    assert len(await resumes(crew)) == 1
    assert await notified(crew) == [PAUSED]
