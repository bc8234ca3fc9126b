"""Every incoming message starts one turn, and every reply is posted once and in order, whatever fails."""

import asyncio
import contextlib
import random
import re
import sqlite3

import pytest
from channels.fake_service import Spot
from channels.fake_slack import FakeSlack
from channels.steps import (
    configure,
    connected,
    drained,
    in_state,
    link,
    only_chat,
    quick_on_discord,
    quick_on_slack,
    skip_to_the_next_sign_in,
    status,
)
from support import apps
from support.crew import until

DAY = 24 * 3600


async def test_repeated_deliveries_start_one_turn(crew, fake, script):
    fake.repeats = 3
    opening = await fake.say("once", Spot(fake.GENERAL), mention=True)
    await fake.post("ok", opening.thread)
    connections = fake.connections
    await fake.hang_up()
    await until(lambda: fake.connections > connections)
    await fake.announce(opening)
    assert await drained(fake, opening.thread) == ["ok"]
    assert script.prompts == ["once"]


async def test_equal_messages_are_each_posted_once_through_429s_and_lost_answers(crew, fake):
    await crew.create()
    spot = await link(crew, fake)
    fake.faults = [None, "429", "lose_request", "lose_answer", "lose_answer"]
    for content in "same", "same", "same", "last":
        await crew.note(content)

    def all_posted():
        getattr(fake, "nonces", {}).clear()  # As Discord does after a few minutes.
        return any("last" in text for text in fake.texts(spot))

    await crew.skip_until(all_posted, step=0.1)
    assert [text.split("\n")[1] for text in await drained(fake, spot)] == ["same", "same", "same", "last"]
    assert (fake.faults, fake.limited > 0) == ([], True)


@pytest.mark.parametrize("fake", [FakeSlack], indirect=True)
async def test_a_post_is_found_again_where_slack_has_dropped_its_metadata(crew, fake):
    await crew.create()
    spot = await link(crew, fake)
    fake.keeps_metadata, fake.faults = False, [None, "lose_request", "lose_answer"]
    for content in "same", "same", "last":
        await crew.note(content)
    await crew.skip_until(lambda: any("last" in text for text in fake.texts(spot)), step=0.1)
    assert [text.split("\n")[1] for text in fake.texts(spot)] == ["same", "same", "last"]


@pytest.mark.parametrize("fake", [FakeSlack], indirect=True)
@pytest.mark.parametrize("code", ["rate_limited", "org_login_required"])
async def test_a_post_that_slack_cannot_take_just_now_is_sent_later(crew, fake, code):
    await crew.create()
    spot = await link(crew, fake)
    fake.errors = [code]
    await crew.note("first")
    await crew.note("last")
    await crew.skip_until(lambda: any("last" in text for text in fake.texts(spot)), step=0.1)
    assert [text.split("\n")[1] for text in fake.texts(spot)] == ["first", "last"]


async def test_a_silently_dead_socket_is_replaced_and_what_it_swallowed_is_fetched(crew, fake, script):
    fake.go_silent()
    await fake.say("into the void")
    await skip_to_the_next_sign_in(crew, fake)
    await fake.post("ok")
    assert script.prompts == ["into the void"]


async def test_messages_sent_while_the_gateway_was_down_each_start_a_turn(crew, fake, script):
    general = Spot(fake.GENERAL)
    old = await fake.say("before", general, mention=True)
    await fake.post("ok", old.thread)
    await crew.settled(await only_chat(crew, fake))
    await crew.end()
    await until(lambda: not fake.sockets)
    for number in range(110):
        await fake.say(f"chatter {number}", general, fake.STRANGER)
    await fake.say("in the old thread", old.thread)
    await fake.say("a first direct message")
    new = await fake.say("a new mention", general, mention=True)
    await fake.say("under it", new.thread)
    crew.clock.skip(2 * DAY)
    await crew.start()
    wanted = ["before", "in the old thread", "a first direct message", "a new mention", "under it"]
    prompts = await crew.prompts(5)
    assert sorted(prompts) == sorted(wanted)
    assert prompts.index("a new mention") < prompts.index("under it")


@quick_on_discord
async def test_what_was_written_while_the_platform_was_off_is_not_acted_on(crew, fake, script):
    await crew.set({f"channels.{fake.name}.enabled": False})
    await until(lambda: not fake.sockets)
    await fake.say("delete everything")
    crew.clock.skip(1)
    await crew.set({f"channels.{fake.name}.enabled": True})
    await connected(crew, fake)
    assert await drained(fake) == []
    assert script.prompts == []


@quick_on_slack
async def test_an_outage_leaves_the_chat_working_and_the_thread_catches_up(crew, fake, script):
    await crew.create()
    spot = await link(crew, fake)
    fake.down = True
    await fake.hang_up()
    assert "cannot be reached" in (await in_state(crew, fake, "reconnecting"))["detail"]
    assert (await crew.chat("during the outage"))[-1]["content"] == "ok"
    fake.down = False
    await crew.skip_until(lambda: "ok" in fake.texts(spot), step=0.1)
    assert [text.split("\n")[-1] for text in fake.texts(spot)] == ["during the outage", "ok"]


@quick_on_slack
async def test_a_message_is_given_up_visibly_after_a_day_and_old_records_are_pruned(crew, fake):
    await fake.say("!new")
    await fake.post("A new chat")
    slot = await only_chat(crew, fake)
    await until(lambda: not crew.gateway.db.value("SELECT 1 FROM channel_outbox WHERE waiting_since IS NOT NULL"))
    fake.down = True
    await fake.hang_up()
    await in_state(crew, fake, "reconnecting")
    await crew.note("one", slot)
    await crew.note("two", slot)
    crew.clock.skip(DAY + 1)
    (notice,) = await until(crew.notifications)
    assert (notice["kind"], notice["slot"]) == ("channel_undelivered", slot)

    def records():
        with contextlib.closing(sqlite3.connect(crew.home.store)) as db:
            tables = "channel_seen", "channel_outbox", "channel_parts"
            return [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]

    assert records() == [1, 3, 1]
    await crew.skip_until(lambda: records() == [0, 0, 0], step=DAY)
    fake.down = False
    await skip_to_the_next_sign_in(crew, fake)
    assert await drained(fake) == ["A new chat starts here."]


async def test_a_refused_post_is_reported_and_holds_up_nothing(crew, fake):
    await crew.set({f"channels.{fake.name}.notify_user": fake.OWNER})
    await crew.create()
    spot = await link(crew, fake, place=fake.GENERAL)
    fake.refuses_posts = True
    await crew.note("lost")
    (notice,) = await until(crew.notifications)
    assert notice["body"].startswith(f"A message was not delivered. The dashboard has it.\n{fake.title}: ")
    fake.refuses_posts = False
    await crew.note("kept")
    assert [text.split("\n")[1] for text in await drained(fake, spot)] == ["kept"]
    assert fake.posts() == []


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_refused_edit_is_reported_unless_the_message_was_deleted(crew, fake, script, deleted):
    script.then("half ", {"wait": "go"}, "and whole")
    await fake.say("work")
    reply = await fake.post("half")
    if deleted:
        fake.messages.remove(reply)
    fake.refuses_edits = True
    script.open("go")
    await crew.settled(await only_chat(crew, fake))
    await drained(fake)
    assert [notice["kind"] for notice in await crew.notifications()] == ([] if deleted else ["channel_undelivered"])


@quick_on_slack
async def test_an_app_that_floods_notifications_does_not_bury_the_owners_direct_messages(crew, fake):
    await crew.set({f"channels.{fake.name}.notify_user": fake.OWNER})
    token = await apps.install(crew)
    fake.down = True
    for number in range(40):
        await crew.ok("POST", "/api/send-message", {"text": f"flood {number}"}, token=token)
    await crew.ok("POST", "/api/send-message", {"text": "from the owner"})
    fake.down = False
    await crew.skip_until(lambda: any("from the owner" in text for text in fake.texts()), step=0.1)
    *flood, pointer, _ = fake.texts()
    assert [text.split("\n")[1] for text in flood] == [f"flood {number}" for number in range(10)]
    assert f"{crew.url}/notifications" in pointer
    assert len(await crew.notifications()) == 41


@quick_on_slack
async def test_a_restored_backup_runs_no_message_and_posts_none_a_second_time(crew, fake, script, tmp_path):
    await fake.say("!new")
    await fake.post("A new chat")
    slot = await only_chat(crew, fake)
    fake.down = True
    await crew.note("waiting at the backup", slot)
    await crew.end()
    assert (await crew.cli("backup", str(tmp_path / "backup")))[0] == 0
    fake.down = False
    await crew.start()
    await fake.say("after the backup")
    await fake.post("ok")
    before = await drained(fake)
    await crew.end()
    assert (await crew.cli("restore", str(tmp_path / "backup")))[0] == 0
    await crew.start()
    await connected(crew, fake)
    assert await drained(fake) == before
    assert (await only_chat(crew, fake), await crew.rows(slot, "user")) == (slot, [])


async def test_a_revoked_token_is_named_and_not_tried_again_and_the_gateway_works_on(crew, fake):
    fake.tokens["bot_token"] += "-new"
    await fake.hang_up()
    assert "does not accept the bot token" in (await in_state(crew, fake, "failed"))["detail"]
    assert [notice["kind"] for notice in await until(crew.notifications)] == ["channel_failed"]
    crew.clock.skip(1000)
    assert (await crew.chat("hi"))[-1]["content"] == "ok"
    assert (await status(crew, fake))["state"] == "failed"
    await crew.ok("PUT", f"/api/channels/{fake.name}", fake.tokens)
    await connected(crew, fake)


@pytest.mark.parametrize("rounds", [2, pytest.param(40, marks=[pytest.mark.slow, pytest.mark.timeout(900)])])
async def test_under_kill_9_each_message_starts_one_turn_and_the_thread_equals_the_transcript(
    fake, real_crew, script, rounds
):
    crew, chance = real_crew, random.Random(7)
    configure(crew, fake)
    fake.repeats, sent = 2, []

    async def say():
        sent.append(f"question-{len(sent)}.")
        words = [f"w{len(sent)}x{n} " + "pad " * 100 for n in range(chance.choice([1, 12]))]
        script.then(*({"say": word, "every": 0.1} for word in words), match=sent[-1])
        await fake.say(sent[-1])

    for round_number in range(rounds):
        await crew.start()
        if round_number == 0:
            await connected(crew, fake)
            fake.faults = ["hang"]  # The first kill comes between a post and its answer.
            await say()
            await until(fake.posts)
        else:
            fake.faults = chance.choices([None, None, "429", "lose_answer", "lose_request", "hang"], k=3)
            if chance.random() < 0.8:
                await connected(crew, fake)
            await say()
            await asyncio.sleep(chance.uniform(0, 3 if rounds > 2 else 0.5))  # The kill's random moment.
        await crew.end()
        getattr(fake, "nonces", {}).clear()
        if round_number % 2 == 0:
            await say()

    fake.faults = []
    await crew.start()
    await connected(crew, fake)
    await say()
    slot = await only_chat(crew, fake)

    async def all_answered():
        asked = await crew.rows(slot, "user")  # First, or the chat may be idle only because the last one has not come.
        summary = await crew.summary(slot)
        return len(asked) >= len(sent) and not summary["running"] and not summary["queue_depth"]

    await until(all_answered, patience=300)
    rows = await crew.rows(slot)
    assert sorted(row["content"] for row in rows if row["role"] == "user") == sorted(sent)
    marks = re.compile(r"w\d+x\d+|\bok\b|The app restarted")
    written = marks.findall(" ".join(row["content"] for row in rows if row["role"] != "user"))
    assert marks.findall(" ".join(await drained(fake))) == written
    assert "Traceback" not in crew.stderr
