from playwright.async_api import expect
from support.accessibility import assert_accessible


async def test_a_hit_is_highlighted_as_text_and_lands_on_its_row(page, crew):
    await crew.create(title="Travel")
    await crew.note("<img src=x> 明日は東京で会議です")
    for number in range(120):
        await crew.note(f"Later note {number}")
    await crew.sign_in(page)
    await page.get_by_role("searchbox").fill("later")
    await page.keyboard.press("Enter")
    await page.get_by_role("link", name="Older results").click()
    await expect(page.locator("#hits li").first).to_contain_text("Later note 99")

    await page.get_by_label("Words to find").fill("東京")
    await page.keyboard.press("Enter")
    await expect(page.locator(".snippet")).to_have_text(["<img src=x> 明日は東京で会議です"])
    await expect(page.locator(".snippet mark")).to_have_text("東京")
    await assert_accessible(page)
    await page.locator("#hits a").press("Enter")
    await page.wait_for_url("**/chat/main?at=*")
    await expect(page.get_by_role("region", name="Transcript").get_by_text("明日は東京で会議です")).to_be_in_viewport()
