"""Adding a platform, pairing, and removing it: by the API, the command and the page."""

import json
import os
import re
import subprocess
import sys

import pytest
from channels.fake_discord import PERMISSIONS, FakeDiscord
from channels.fake_service import Spot
from channels.fake_slack import FakeSlack
from channels.steps import connected, in_state, status
from support import apps
from support.accessibility import assert_accessible
from support.crew import until

slack_only = pytest.mark.parametrize("fake", [FakeSlack], indirect=True)
discord_only = pytest.mark.parametrize("fake", [FakeDiscord], indirect=True)


@pytest.fixture
async def new_crew(fake, stopped_crew):
    """Nothing is set up, except where the platform is."""
    fake.now = stopped_crew.clock.now
    stopped_crew.configure({f"channels.{fake.name}.api_url": fake.api_url})
    return await stopped_crew.start()


async def test_tokens_are_checked_and_a_code_pairs_one_person_once(fake, new_crew):
    crew, url = new_crew, f"/api/channels/{fake.name}"
    for wrong in fake.tokens["bot_token"] + "x", "two\nlines", "":
        answer = await crew.request("PUT", url, fake.tokens | {"bot_token": wrong})
        assert answer.refusal == (400, "channel_setup_failed")
        assert "bot token" in answer.json["error"]
    assert not crew.home.secrets.exists()

    await crew.ok("PUT", url, {name: f" {token}\r\n" for name, token in fake.tokens.items()})
    assert "Nobody is paired" in (await connected(crew, fake))["detail"]
    code = (await crew.ok("POST", f"{url}/pairing"))["message"]
    await fake.say("!pair AAAA-AAAA")
    await fake.post("wrong or has expired")
    await fake.say(code.lower().replace("-", " "))
    await fake.post("You are paired")
    await fake.say(code, user=fake.STRANGER)
    await fake.post("wrong or has expired", fake.dm(fake.STRANGER))
    found = await status(crew, fake)
    assert (found["allowed_users"], found["notify_user"], found["detail"]) == ([fake.OWNER], fake.OWNER, "")
    shown = json.dumps([found, await crew.ok("GET", "/api/config")]) + crew.home.config.read_text()
    assert not any(token in shown for token in fake.tokens.values())

    await fake.say("!new")
    await fake.post("A new chat")
    await crew.ok("DELETE", url)
    found = await status(crew, fake)
    assert (found["state"], found["allowed_users"], found["chats"]) == ("off", [], [])
    assert list(crew.home.secrets.iterdir()) == []
    await until(lambda: not fake.sockets)


async def test_a_code_expires(crew, fake):
    code = (await crew.ok("POST", f"/api/channels/{fake.name}/pairing"))["message"]
    crew.clock.jump(15 * 60 + 1)
    await fake.say(code, user=fake.STRANGER)
    await fake.post("has expired", fake.dm(fake.STRANGER))


@slack_only
async def test_slack_names_a_wrong_app_token_and_a_missing_scope(fake, new_crew):
    answer = await new_crew.request("PUT", "/api/channels/slack", fake.tokens | {"app_token": "xapp-other"})
    assert "does not accept the app token" in answer.json["error"]
    fake.scopes.remove("files:read")
    assert "lacks files:read" in (await new_crew.request("PUT", "/api/channels/slack", fake.tokens)).json["error"]
    fake.down = True
    assert (await new_crew.request("PUT", "/api/channels/slack", fake.tokens)).refusal == (502, "channel_unreachable")


@slack_only
async def test_the_slack_token_is_not_sent_for_a_file_kept_elsewhere(crew, fake):
    async with FakeSlack() as elsewhere:
        elsewhere.tokens, elsewhere.files["0"] = fake.tokens, b"it got the token"
        file = {"name": "plan.txt", "url": f"{elsewhere.url}/files/0", "size": 16}
        await fake.announce(fake.add(fake.dm(), fake.OWNER, "", files=[file]))
        await fake.post("kept outside Slack")


@discord_only
@pytest.mark.parametrize(("code", "advice"), [(4004, "does not accept the bot token"), (4014, "Message Content")])
async def test_discords_fatal_closes_are_named(crew, fake, code, advice):
    fake.closes_with = code
    await fake.hang_up()
    assert advice in (await in_state(crew, fake, "failed"))["detail"]


@discord_only
async def test_discord_needs_its_intent_and_gives_an_invite_link(fake, new_crew):
    fake.has_intent = False
    assert "Message Content" in (await new_crew.request("PUT", "/api/channels/discord", fake.tokens)).json["error"]
    fake.has_intent = True
    assert (
        f"permissions={PERMISSIONS}" in (await new_crew.ok("PUT", "/api/channels/discord", fake.tokens))["invite_url"]
    )


@slack_only
async def test_only_the_owner_reaches_the_routes_and_bad_requests_are_named(fake, new_crew):
    crew = new_crew
    await crew.create()
    assert (await crew.request("GET", "/api/channels", token=await apps.install(crew))).status == 403
    assert (await crew.request("DELETE", "/api/channels/teams")).refusal == (404, "channel_not_found")
    link = await crew.request("PUT", "/api/channels/links/main", {"platform": "slack"})
    assert link.refusal == (409, "channel_not_connected")


@slack_only
async def test_a_missing_library_is_named_with_its_install_command(fake, new_crew, monkeypatch):
    monkeypatch.delitem(sys.modules, "kirocrew.channels.slack.client", raising=False)
    monkeypatch.setitem(sys.modules, "slack_sdk.errors", None)
    answer = await new_crew.request("PUT", "/api/channels/slack", fake.tokens)
    assert f"{sys.executable} -m pip install slack-sdk" in answer.json["error"]


def test_the_server_imports_neither_library():
    code = "import sys, kirocrew.dashboard.app as a; a.modules(); print({'discord', 'slack_sdk'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@slack_only
async def test_the_command_adds_links_and_removes_and_doctor_shows_the_state(fake, new_crew):
    crew = new_crew
    crew.home.address.write_text(json.dumps({"port": crew.port, "token": crew.gateway.cli_token, "pid": os.getpid()}))
    typed = "\ufeff" + "\r\n\r\n".join(fake.tokens.values())
    code, out, err = await crew.cli("channel", "add", "Slack", "--no-wait", stdin=typed.encode())
    assert (code, err) == (0, "")
    assert "manifest_json=" in out
    await fake.say(re.search("!pair .*", out)[0])
    await fake.post("You are paired")
    await crew.create()
    assert (await crew.cli("channel", "link", "main", "slack", "--in", "#General"))[0] == 0
    assert fake.texts(Spot(fake.GENERAL)) == ["Chat: main"]
    assert re.search(rf"slack +connected +{fake.OWNER} +1", (await crew.cli("channel", "list"))[1])
    fake.down = True
    await fake.hang_up()
    await in_state(crew, fake, "reconnecting")
    assert "The platform cannot be reached" in (await crew.cli("doctor"))[1]
    assert (await crew.cli("channel", "remove", "slack"))[0] == 0
    assert (await crew.summary())["linked"] is None


@discord_only
async def test_the_page_sets_up_and_pairs_and_the_chat_menu_links_and_unlinks(fake, new_crew, page):
    crew = new_crew
    await crew.create()
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/settings/channels")
    await page.get_by_role("button", name="Set up Discord").click()
    dialog = page.get_by_role("dialog")
    for token in "wrong", fake.tokens["bot_token"]:
        await dialog.get_by_label("Bot token").fill(token)
        await dialog.get_by_role("button", name="Check and connect").click()
        if token == "wrong":
            await dialog.get_by_text("does not accept the bot token").wait_for()
            await assert_accessible(page)
    await page.get_by_text("Connected", exact=True).wait_for()
    await page.get_by_role("button", name="Pair yourself").click()
    await page.get_by_text("!pair").wait_for()
    await fake.say(await page.get_by_text("!pair").inner_text())
    await page.get_by_text("Gets notifications").wait_for()
    await page.get_by_text("!pair").wait_for(state="detached")
    await assert_accessible(page)

    await page.goto(f"{crew.url}/chat/main")
    for button, linked in ("Link to Discord", f"discord:@{fake.OWNER}"), ("Unlink", None):
        await page.get_by_role("button", name="Chat actions").click()
        await page.get_by_role("button", name="Slack or Discord").click()
        await dialog.get_by_role("button", name=button).wait_for()
        await assert_accessible(page)
        await dialog.get_by_role("button", name=button).click()
        await dialog.wait_for(state="hidden")
        assert (await crew.summary())["linked"] == linked
