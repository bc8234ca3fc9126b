"""The notice that Trust was dropped, and the notifications feed."""

import pytest
from resume.steps import SWITCH, failed, working
from support import apps

DROPPED = "approval_mode_dropped"


async def grant(crew, mode, slot="main", **options):
    await crew.ok("POST", "/api/chat/slots", {"name": slot}, **options)
    await crew.ok("POST", "/api/chat/mode", {"slot": slot, "mode": mode}, **options)


async def test_trust_is_dropped_with_a_notice_before_the_resume_which_then_asks(crew, script):
    await grant(crew, "trust")
    await working(crew)
    script.will(["run_command", True])
    await crew.restart()
    assert (await crew.reaches("needs_approval"))["mode"] == "normal"
    kinds = [row["meta"].get("kind") for row in await crew.rows()]
    assert kinds.index(DROPPED) < kinds.index("continue")


@pytest.mark.parametrize("mode", ["trust", "trust_reads"])
async def test_the_notice_comes_once_with_the_switch_off_too_and_says_how_to_get_trust_back(crew, mode):
    await grant(crew, mode)
    for _ in range(2):
        await crew.restart({SWITCH: False})
    (notice,) = await crew.rows()
    assert (notice["role"], notice["meta"]["kind"]) == ("system", DROPPED)
    assert "turn Trust back on" in notice["content"]


async def test_there_is_no_notice_where_nothing_was_lost(crew):
    await grant(crew, "trust", "app", token=await apps.install(crew, sessionApproval=True))
    for mode in "trust", "normal":
        await grant(crew, mode, "taken_back")
    mate = (await crew.ok("POST", "/api/mates", {"name": "Ada", "mode": "trust"}))["slot"]
    await crew.restart()
    assert (await crew.rows(mate), (await crew.summary(mate))["mode"]) == ([], "trust")
    await grant(crew, "trust", "skipping")
    await crew.restart({"agent.dangerously_skip_permissions": True})
    for name in "app", "taken_back", "skipping":
        assert (await crew.rows(name), (await crew.summary(name))["mode"]) == ([], "normal")


async def test_notifications_made_at_one_instant_have_their_own_ids_and_are_read_one_by_one_or_all_at_once(crew):
    async def feed():
        answer = await crew.ok("GET", "/api/notifications")
        return answer["unread"], [(each["body"], each["acked"]) for each in answer["notifications"]]

    crew.clock.now = lambda: 2e9
    for text in "one", "two", "three":
        await crew.ok("POST", "/api/send-message", {"text": text, "title": "Deploy"})
    await crew.ok("POST", "/api/notifications/ack", {"ts": (await crew.notifications())[1]["ts"]})
    await crew.restart()
    assert await feed() == (2, [("three", False), ("two", True), ("one", False)])
    await crew.ok("POST", "/api/notifications/ack-all")
    assert await feed() == (0, [("three", True), ("two", True), ("one", True)])
    answer = await crew.request("POST", "/api/notifications/ack", {"ts": "never"})
    assert answer.refusal == (404, "notification_not_found")


async def test_a_failure_is_pushed_with_its_chat_and_a_private_chat_keeps_its_words_out(crew):
    await crew.create("secret", memory_mode="incognito")
    async with crew.socket() as socket:
        for name in "main", "secret":
            await failed(crew, name, [["fail", "auth"]])
        pushed = []
        while len(pushed) < 2:
            frame = await socket.receive_json()
            pushed += [frame["data"]] * (frame["type"] == "notification")
    assert pushed == (await crew.notifications())[::-1]
    assert [(each["title"], each["url"]) for each in pushed] == [
        ("the request", "/chat/main"),
        ("A private chat", "/chat/secret"),
    ]
    assert ["auth failure" in each["body"] for each in pushed] == [True, False]


async def test_the_last_words_of_a_closed_chat_do_not_reach_the_chat_that_takes_its_name(crew, script):
    script.will(["say", "old words "], ["hang"])
    await crew.send("the request")
    await crew.row(holding="old words")
    await crew.ok("DELETE", "/api/chat/slots/main")
    await crew.create()
    async with crew.socket(f"?after={(await crew.read())['n']}") as socket:
        await crew.skip_until(lambda: not crew.gateway.runner.streaming(1))
        await crew.note("the end")
        while "the end" not in (frame := await socket.receive_str()):
            assert "old words" not in frame
