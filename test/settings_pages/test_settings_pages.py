import re

import pytest
from playwright.async_api import expect
from support.accessibility import LAPTOP, PHONE, assert_accessible
from support.crew import until

from kirocrew import audit
from kirocrew.callers import GATEWAY


async def visit(page, crew, path):
    await crew.sign_in(page)
    await page.goto(crew.url + path)


def fill_audit_log(crew):
    def write(tx):
        for number in range(120):
            audit.record(tx, "stop" if number % 2 else "close", GATEWAY, f"chat{number % 3}", number=number)

    return crew.gateway.run(write)


@pytest.mark.parametrize("viewport", [LAPTOP, PHONE], ids=["laptop", "phone"])
async def test_the_resume_controls_show_the_rule_with_its_live_values(new_page, crew, viewport):
    page = await new_page(viewport=viewport)
    await visit(page, crew, "/settings")
    await expect(page.locator(".warnings li")).to_have_count(3)
    await expect(page.get_by_label("Limit per chat")).to_have_count(0)

    await page.get_by_role("switch", name="Resume interrupted turns").press("Space")
    await expect(page.get_by_text("At most 5 automatic resumes per chat in any 1 hour.")).to_be_visible()
    for _ in range(5):
        await page.get_by_role("button", name="Fewer").press("Enter")
    await page.get_by_label("Window").select_option(label="15 minutes")
    await expect(page.get_by_text("At most 1 automatic resume per chat in any 15 minutes.")).to_be_visible()
    await page.get_by_role("switch", name="usage limit").check()
    await until(lambda: crew.gateway.settings.dashboard.resume_after_usage_limit)
    saved = await crew.ok("GET", "/api/dashboard/config")
    assert (saved["resume_retry_limit"], saved["resume_retry_window_minutes"]) == (1, 15)
    assert saved["resume_interrupted_turns"] and not saved["resume_after_turn_limit"]
    await assert_accessible(page, [(viewport, "light" if viewport is LAPTOP else "dark")])


async def test_the_agents_page_says_which_agents_ask_and_changes_the_default_and_the_limits(page, crew):
    await visit(page, crew, "/settings/agents")
    await expect(page.locator("#agent-scripted")).to_contain_text("May not ask")
    await expect(page.locator("#agent-builtin")).to_contain_text("Asks first")
    await page.locator("#agent-builtin").get_by_role("button").press("Enter")
    await expect(page.locator("#agent-builtin")).to_contain_text("Default")
    await page.get_by_label("Turns at once").fill("3")
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert (crew.gateway.default_agent, crew.gateway.settings.agent.max_running) == ("builtin", 3)
    await assert_accessible(page)


async def test_the_spend_page_follows_use_and_changes_the_caps(page, crew, script):
    await visit(page, crew, "/settings/spend")
    script.then("done", {"usage": {"used": 1, "size": 10, "cost": 1.25}})
    await crew.chat("hello")
    await expect(page.locator("#everything")).to_contain_text("$1.25")
    await page.get_by_label("Cap on cost").fill("7.5")
    await page.keyboard.press("Enter")
    await expect(page.locator("#unattended")).to_contain_text("$0.00 of $7.50")
    await assert_accessible(page)


async def test_tokens_are_shown_once_and_stop_working_when_revoked(new_page, crew):
    await crew.create("builds")
    page = await new_page(viewport=PHONE)
    await visit(page, crew, "/settings/access")
    dialog, made = page.get_by_role("dialog"), {}
    for kind in "API token", "Note-only token":
        await page.get_by_role("button", name=kind).press("Enter")
        await page.keyboard.type(f"<b>{kind}")
        await page.keyboard.press("Enter")
        await expect(dialog).to_contain_text("kc_")
        made[kind] = re.search(r"kc_[\w-]+", await dialog.inner_text())[0]
        await page.keyboard.press("Escape")
        await expect(page.locator("main")).not_to_contain_text("kc_")
    assert (await crew.act("note", "builds", {"content": "hi"}, token=made["Note-only token"])).status == 200
    assert (await crew.request("GET", "/api/config", token=made["Note-only token"])).status == 403
    assert (await crew.request("GET", "/api/config", token=made["API token"])).status == 200

    entry = page.get_by_role("listitem").filter(has_text="<b>API token")
    await entry.get_by_role("button", name="Revoke").click()
    await dialog.get_by_role("button", name="Revoke").click()
    await expect(entry).to_have_count(0)
    assert (await crew.request("GET", "/api/config", token=made["API token"])).status == 403
    await assert_accessible(page)


async def test_old_tokens_are_on_later_pages_and_are_revoked_there(new_page, crew):
    for number in range(101):
        await crew.ok("POST", "/api/tokens", {"label": f"script {number}"})
    page = await new_page(viewport=PHONE)
    await visit(page, crew, "/settings/access")
    names = page.locator("#tokens .strong")
    await expect(names).to_have_count(100)
    await page.get_by_role("link", name="Older").click()
    await expect(names).to_have_text(["script 0", "test"])
    await page.get_by_role("button", name="Revoke").first.click()
    await page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    await expect(names).to_have_text(["test"])


async def test_a_link_signs_in_another_device_and_a_browser_can_sign_out(page, new_page, crew):
    await visit(page, crew, "/settings/access")
    await page.get_by_role("button", name="Sign in another device").click()
    dialog = page.get_by_role("dialog")
    await dialog.get_by_role("button", name="Create").click()
    phone = await new_page(
        user_agent="Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) Version/18.0 Safari/604.1"
    )
    await phone.goto(await dialog.get_by_text("/login?token=").inner_text())

    await page.reload()
    await expect(page.locator("#browsers")).to_contain_text("Safari · iPhone")
    await (
        page.get_by_role("listitem")
        .filter(has_text="This browser", has_not_text="iPhone")
        .get_by_role("button")
        .click()
    )
    await dialog.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_text("kirocrew token")).to_be_visible()
    assert (await phone.goto(f"{crew.url}/settings")).status == 200


async def test_the_audit_log_is_filtered_and_paged_and_is_the_owners_alone(crew):
    await fill_audit_log(crew)
    numbers, page = [], {"next": ""}
    while page["next"] is not None:
        page = await crew.ok("GET", f"/api/audit?event=stop&slot=chat0&caller=gateway&limit=10&before={page['next']}")
        numbers += [line["detail"]["number"] for line in page["lines"]]
    assert numbers == list(range(117, 0, -6))
    assert (await crew.ok("GET", "/api/audit?event=' OR 1 --"))["lines"] == []
    await crew.create()
    token = (await crew.act("note-token")).json["token"]
    assert (await crew.request("GET", "/api/audit", token=token)).refusal == (403, "owner_only")


async def test_the_audit_page_keeps_its_filters_from_page_to_page(page, crew):
    await fill_audit_log(crew)
    await visit(page, crew, "/settings/audit")
    await page.get_by_role("combobox", name="Event").select_option("stop")
    await page.get_by_label("Caller").press("Enter")
    await page.wait_for_url("**event=stop*")
    await page.get_by_role("link", name="Older").click()
    await expect(page.locator(".audit li")).to_have_count(10)
    await assert_accessible(page)
    await page.get_by_role("link", name="chat1").first.click()
    await expect(page.locator(".audit li")).to_have_count(20)
