import asyncio
import re

from playwright.async_api import expect


async def test_a_chat_is_renamed_pinned_closed_reopened_and_erased(crew, page, visit, accessible):
    async def choose(item):
        # Unlike a click, a key waits neither for the page's scripts nor for the menu to have closed.
        await page.wait_for_load_state()
        await expect(page.locator("#chat-menu")).to_be_hidden()
        await page.get_by_role("button", name="Chat actions").press("Enter")
        await page.get_by_role("button", name=item, exact=True).press("Enter")

    await crew.create(title="Old")
    await crew.note("Still here")
    await visit()
    await choose("Rename")
    await page.get_by_role("textbox", name="Title").fill("New")
    await page.keyboard.press("Enter")
    await expect(page).to_have_title("New · KiroCrew")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await choose("Pin")
    await expect(page.locator("#chats-pinned")).to_contain_text("New")
    await choose("Close chat")
    await expect(page.get_by_text("This chat is closed.")).to_be_visible()
    await expect(page.locator(".rows")).to_contain_text("Still here")
    await page.goto(f"{crew.url}/chat/main")
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Chat actions").press("Enter")
        await page.get_by_role("link", name="Export as Markdown").press("Enter")
    assert "Still here" in (await (await download.value).path()).read_text()
    await page.keyboard.press("Escape")
    await page.get_by_role("button", name="Reopen").click()
    await expect(page).to_have_url(f"{crew.url}/chat/main")
    await choose("Close chat")
    await page.get_by_role("button", name="Erase for good").click()
    await accessible()
    await page.get_by_role("button", name="Erase", exact=True).click()
    await expect(page.get_by_text("No closed chats")).to_be_visible()
    assert await crew.ok("GET", "/api/chat/closed") == []


async def test_a_cleanup_shows_what_it_will_close(crew, page, visit, accessible):
    await crew.create("quiet")
    await crew.create("kept")
    await crew.ok("PATCH", "/api/chat/slots/kept", {"pinned": True})
    crew.clock.skip(4 * 86_400)
    await crew.create("fresh")
    await visit("/chats/cleanup")
    await expect(page.get_by_text("No chat has been quiet for 7 days.")).to_be_visible()
    await page.get_by_role("link", name="3 days", exact=True).click()
    await expect(page.locator(".line-title")).to_have_text(["quiet"])
    await page.get_by_role("button", name="Close 1 chat").click()
    await expect(page).to_have_url(re.compile("closed"))
    await accessible()
    assert [chat["key"] for chat in await crew.ok("GET", "/api/chat/closed")] == ["quiet"]


async def test_an_old_chat_that_needs_you_is_on_top_of_many_and_the_rest_are_paged(crew, page, visit, script):
    script.then({"stop": "refusal"})
    await crew.chat("Long ago")
    await asyncio.gather(*(crew.create(f"c{number}") for number in range(60)))
    await visit("/")
    await expect(page.locator(".lines li").first).to_contain_text(re.compile("Long ago.*Failed", re.DOTALL))
    await expect(page.locator("#sidebar li")).to_have_count(31)
    await page.goto(f"{crew.url}/chats")
    first = await page.locator(".line-title").all_inner_texts()
    await page.get_by_role("link", name="Older", exact=True).click()
    await expect(page.locator(".line-title")).to_have_count(11)
    assert len({*first, *await page.locator(".line-title").all_inner_texts()}) == 61
