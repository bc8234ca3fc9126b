from playwright.async_api import expect
from support.accessibility import assert_accessible


async def test_the_sidebar_and_the_title_follow_what_happens(crew, page):
    await crew.sign_in(page)
    await crew.create(title="Tidy the <b>board</b>")
    await crew.ok("POST", "/api/send-message", {"text": "Done"})
    await expect(page.get_by_role("navigation", name="Chats")).to_contain_text("Tidy the <b>board</b>")
    await expect(page).to_have_title("(1) New chat · KiroCrew")
    await assert_accessible(page)


async def test_a_browser_that_is_signed_out_is_told_how_to_sign_in(crew, page):
    response = await page.goto(crew.url)
    assert response.status == 403
    await expect(page.get_by_role("main")).to_contain_text("kirocrew token")
    await assert_accessible(page)
