"""The pages of mates, in a browser."""

from playwright.async_api import expect
from support.accessibility import assert_accessible


async def test_a_mate_is_made_changed_and_deleted(crew, page):
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/mates")
    await page.get_by_role("button", name="New mate").click()
    await page.locator("#new-mate [name=name]").fill("Zoë #1?")
    await page.locator("[name=instructions]").fill("Be brief.")
    await assert_accessible(page)
    await page.get_by_role("button", name="Create mate").click()
    await page.get_by_role("link", name="Edit").click()
    await page.locator("[name=mode]").select_option("trust_reads")
    await assert_accessible(page)
    await page.get_by_role("button", name="Save").click()
    await expect(page.locator("#mates")).to_contain_text("Trust reads")
    await assert_accessible(page)
    [mate] = (await crew.ok("GET", "/api/mates"))["mates"]
    assert (mate["name"], mate["instructions"], mate["mode"]) == ("Zoë #1?", "Be brief.", "trust_reads")

    await page.get_by_role("link", name="Edit").click()
    await page.get_by_role("button", name="Delete").click()
    await page.locator("#delete-mate").get_by_role("button", name="Delete").click()
    await expect(page.locator("#mates")).to_contain_text("No mates")
