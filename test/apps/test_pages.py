"""Apps in Settings, and the note token in a chat's menu."""

from playwright.async_api import expect
from support import apps
from support.accessibility import assert_accessible


async def test_the_owner_sees_what_an_app_may_do_and_shuts_it_out(crew, page):
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/settings/apps")
    await expect(page.get_by_text("No apps yet")).to_be_visible()
    declared = apps.manifest(api=["/api/chat/*"], sessionApproval=True) | {"displayName": "<b>Board</b>"}
    await crew.ok("POST", "/api/apps", declared)
    card = page.locator("#app-board")
    for words in "<b>Board</b>", "/api/chat/*", "run any command as you", "Never":
        await expect(card).to_contain_text(words)
    await assert_accessible(page)

    token = await apps.log_in(crew)
    await card.get_by_role("button", name="Disable").click()
    await expect(card).to_contain_text("Disabled")
    await expect(card).not_to_contain_text("Never")
    assert (await crew.request("GET", "/api/chat/slots", token=token)).status == 403
    await card.get_by_role("button", name="Remove").click()
    await page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    await expect(page.get_by_text("No apps yet")).to_be_visible()


async def test_the_chats_menu_gives_a_curl_line_that_leaves_a_note(crew, page):
    await crew.create()
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/chat/main")
    await page.locator("[popovertarget=chat-menu]").click()
    await page.get_by_role("button", name="Note token").click()
    await page.get_by_role("button", name="Make a token").click()
    line = page.locator("#note-token-curl")
    await expect(line).to_be_visible()
    await assert_accessible(page)
    assert (await crew.cli("-c", await line.inner_text(), command=["sh"]))[0] == 0
    await expect(page.locator("main")).to_contain_text("The build passed.")
    assert [row["content"] for row in await crew.rows()] == ["The build passed."]
