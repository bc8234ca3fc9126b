from playwright.async_api import expect
from support.accessibility import PHONE, assert_accessible

RECORD_NOTIFICATIONS = """
window.shown = [];
window.Notification = class {
  static permission = localStorage.permission ?? "default";
  static async requestPermission() { return (this.permission = localStorage.permission = "granted"); }
  constructor(title, { body }) { shown.push([title, body]); }
};"""


def announce(crew, title, text):
    return crew.ok("POST", "/api/send-message", {"title": title, "text": text})


async def test_the_feed_is_live_is_marked_read_and_leads_to_the_chat(new_page, crew, script):
    page = await new_page(viewport=PHONE)
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/notifications")
    await expect(page.get_by_text("No notifications")).to_be_visible()
    script.then({"tool": "make deploy", "ask": True})
    await crew.send("Ship it")
    await announce(crew, "<img src=x>", "100% <b>done</b>")
    await announce(crew, "Backup", "Finished")
    await expect(page.locator(".notifications .unread")).to_have_count(3)
    await expect(page.get_by_text("100% <b>done</b>")).to_be_visible()

    await page.get_by_role("listitem").filter(has_text="Backup").get_by_role("button").press("Enter")
    await expect(page.locator(".notifications .unread")).to_have_count(2)
    await assert_accessible(page)
    await page.get_by_role("button", name="Mark all as read").click()
    await expect(page.locator(".notifications .unread")).to_have_count(0)
    await page.get_by_role("main").get_by_role("link", name="Ship it").click()
    await expect(page).to_have_url(f"{crew.url}/chat/main")


async def test_the_browser_announces_notifications_on_any_page_once_it_is_asked_to(page, crew):
    await page.add_init_script(RECORD_NOTIFICATIONS)  # A headless browser has no desktop to show them on.
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/notifications")
    await announce(crew, "Early", "Before it was asked")
    await expect(page.get_by_text("Before it was asked")).to_be_visible()
    assert await page.evaluate("shown") == []
    await page.get_by_role("button", name="Notify me").press("Enter")
    await expect(page.get_by_role("button", name="Turn off")).to_be_focused()

    await page.goto(f"{crew.url}/settings")
    await announce(crew, "Backup", "Finished")
    await page.wait_for_function("() => shown.length")
    assert await page.evaluate("shown") == [["Backup", "Finished"]]

    await page.goto(f"{crew.url}/notifications")
    await page.get_by_role("button", name="Turn off").click()
    await announce(crew, "Late", "After it was turned off")
    await expect(page.get_by_text("After it was turned off")).to_be_visible()
    assert await page.evaluate("shown") == []
