import base64

from playwright.async_api import expect

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PASTE = """(box, bytes) => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "shot.png", { type: "image/png" }));
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
}"""


def box(page):
    return page.get_by_role("textbox", name="Message")


async def test_the_first_screen_starts_a_chat_with_what_was_chosen(crew, page, script, tmp_path, accessible):
    (folder := tmp_path / "project").mkdir()
    script.then("Hello **there**")
    await crew.sign_in(page)
    await expect(box(page)).to_be_focused()
    await page.keyboard.type("Say hello")
    await page.get_by_label("Memory").select_option("Incognito")
    await page.get_by_label("Approvals").select_option("Trust reads")
    await page.get_by_label("Working folder").fill("nowhere")
    await box(page).press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("must be the full path of a folder")
    await accessible()

    await page.get_by_label("Working folder").fill(str(folder))
    await page.get_by_role("button", name="Send").click()
    await expect(page.locator(".prose strong")).to_have_text("there")
    [chat] = await crew.ok("GET", "/api/chat/slots")
    assert (chat["title"], chat["memory_mode"], chat["mode"]) == ("Say hello", "incognito", "trust_reads")
    await expect(page.locator(".about")).to_contain_text(str(folder))
    assert await page.evaluate("localStorage.length + sessionStorage.length") == 0


async def test_a_draft_stays_with_its_chat_and_enter_does_not_send_half_a_word(crew, page, visit):
    await crew.create()
    await crew.create("other")
    await visit()
    await expect(box(page)).to_be_focused()
    await page.keyboard.type("one")
    await page.keyboard.press("Shift+Enter")
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Input.imeSetComposition", {"text": "にほん", "selectionStart": 3, "selectionEnd": 3})
    await devtools.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13})
    await devtools.send("Input.insertText", {"text": "日本"})
    await page.goto(f"{crew.url}/chat/other")
    await expect(box(page)).to_be_empty()
    await page.goto(f"{crew.url}/chat/main")
    await expect(box(page)).to_have_value("one\n日本")
    await box(page).press("Enter")
    await expect(box(page)).to_be_empty()
    assert [row["content"] for row in await crew.rows(role="user")] == ["one\n日本"]


async def test_a_send_whose_answer_was_lost_keeps_its_text_and_is_not_doubled(crew, page, visit):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await crew.create()
    await visit()
    await page.route("**/api/chat?ws=1", lose_the_answer, times=1)
    await page.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"alpha"})
    await box(page).fill("Only once")
    await box(page).press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.reload()
    await expect(box(page)).to_have_value("Only once")
    await box(page).press("Enter")
    await expect(box(page)).to_be_empty()
    assert [row["content"] for row in await crew.settled()] == ["Only once", "ok"]


async def test_pasted_images_and_attached_files_go_with_the_message(crew, page, visit):
    await crew.create()
    await visit()
    await page.locator("[type=file]").set_input_files({"name": "x.bin", "mimeType": "a/b", "buffer": b"\xff\xfe\xfd"})
    await expect(page.get_by_role("alert")).to_contain_text("can be attached. (x.bin)")
    await page.get_by_role("button", name="Remove").click()
    await page.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"alpha"})
    await box(page).evaluate(PASTE, list(PNG))
    await box(page).fill("Look")
    await box(page).press("Enter")
    await expect(page.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 1)
    await expect(page.get_by_role("link", name="a.txt")).to_be_visible()
    assert [file["name"] for file in (await crew.row(role="user"))["meta"]["attachments"]] == ["a.txt", "shot.png"]


async def test_queued_messages_are_edited_removed_and_held_by_stop(crew, page, visit, script, accessible):
    script.then("Busy", {"wait": "never"})
    await crew.send("First")
    await crew.prompts(1)
    await visit()
    for text in "Second", "Third":
        await box(page).fill(text)
        await box(page).press("Enter")
        await expect(page.locator("#queue")).to_contain_text(text)
        await expect(box(page)).to_be_empty()  # The queue can show it before the send is answered.
    await page.get_by_role("button", name="Edit").first.click()
    await page.get_by_role("textbox", name="Text").fill("Second, better")
    await crew.note("Meanwhile", source="ci")
    await expect(page.locator("#held-notes")).to_contain_text("Meanwhile")
    await page.get_by_role("button", name="Save").click()
    await page.get_by_role("button", name="Remove").last.click()
    await expect(page.locator("#queue")).to_contain_text("1 queued message")

    await page.get_by_role("button", name="Stop").click()
    await expect(page.locator("#queue")).to_contain_text("Paused")
    await expect(page.locator(".row").last).to_contain_text("Not yet given to the agent")
    await accessible()
    await page.get_by_role("button", name="Resume").click()
    await expect(page.locator(".bubble").last).to_have_text("Second, better")
    await expect(page.get_by_text("Given to the agent", exact=True)).to_be_visible()


async def test_a_message_never_starts_a_new_chat_in_a_closed_ones_name(crew, page, visit):
    await crew.create(memory_mode="temporary")
    await page.route_web_socket("**/live?*", lambda socket: None)
    await visit()
    await crew.ok("DELETE", "/api/chat/slots/main")
    await box(page).fill("A secret")
    await box(page).press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("This chat is closed or no longer exists.")
    assert await crew.ok("GET", "/api/chat/slots") == []


async def test_an_agent_that_cannot_be_made_to_ask_is_marked(stopped_crew, page, visit):
    stopped_crew.configure({"agents.sandboxed": {"command": ["codex-acp"]}})
    await (await stopped_crew.start()).create(agent="sandboxed")
    await visit()
    await page.get_by_role("button", name="Acts without asking").click()
    await expect(page.get_by_text("read-only sandbox")).to_be_visible()


async def test_a_draft_outlives_a_close_but_not_an_erasure_from_anywhere(crew, page, visit):
    ids = {}
    for name in "away", "watched", "closed":
        ids[name] = (await crew.create(name))["id"]
    await visit("/chat/away")
    for name in ids:
        await page.goto(f"{crew.url}/chat/{name}")
        await box(page).fill(f"For {name}")
    await page.goto("about:blank")
    for name in ids:
        await crew.ok("DELETE", f"/api/chat/slots/{name}")
    await crew.ok("DELETE", f"/api/chat/closed/{ids['away']}")
    await page.goto(f"{crew.url}/closed/{ids['watched']}")
    await page.wait_for_function("() => localStorage.length === 2")
    await crew.ok("DELETE", f"/api/chat/closed/{ids['watched']}")
    await expect(page).to_have_url(f"{crew.url}/chats?show=closed")
    await page.wait_for_function("() => localStorage.length === 1")

    await page.goto(f"{crew.url}/closed/{ids['closed']}")
    await crew.ok("POST", f"/api/chat/closed/{ids['closed']}/reopen")
    await expect(box(page)).to_have_value("For closed")


async def test_a_private_chat_stores_no_draft_and_asks_before_one_is_lost(crew, page, visit):
    await crew.create(memory_mode="incognito")
    await visit()
    await box(page).click()
    await page.keyboard.type("A secret")
    assert await page.evaluate("localStorage.length + sessionStorage.length") == 0
    async with page.expect_event("dialog") as asked:
        await page.evaluate("() => { setTimeout(() => location.assign('/')); }")
    assert (await asked.value).type == "beforeunload"
    await (await asked.value).dismiss()
    await box(page).press("Enter")
    await expect(box(page)).to_be_empty()
    assert (await crew.row(role="user"))["content"] == "A secret"


async def test_a_browser_learns_which_of_its_drafts_are_for_chats_that_are_gone(crew):
    kept, closed, erased = [(await crew.create(name))["id"] for name in ("kept", "closed", "erased")]
    for name in "closed", "erased":
        await crew.ok("DELETE", f"/api/chat/slots/{name}")
    await crew.ok("DELETE", f"/api/chat/closed/{erased}")
    answer = await crew.request("GET", f"/fragments/erased-chats?ids={kept},{closed},{erased},999")
    assert answer.body.decode() == f"{erased},999"
