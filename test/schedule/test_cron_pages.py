"""The pages of cron, in a browser."""

import pytest
from playwright.async_api import expect
from support.accessibility import assert_accessible
from support.cron import Job, add, set_clock


async def test_the_form_previews_a_schedule_and_makes_a_job_whose_history_fills_in(crew, page):
    set_clock(crew, "2026-10-22T12:00Z")
    await crew.create(title="Board")
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/cron/new")
    await page.get_by_label("Name").fill("Disk <b>check</b>")
    await page.get_by_label("Time zone").fill("Europe/Berlin")
    preview = page.locator("#preview")
    await expect(preview).to_contain_text("At 09:00 on Monday through Friday (Europe/Berlin)")
    await expect(preview.locator("li")).to_contain_text(["Friday, October 23", "Monday, October 26", "October 27"])
    await assert_accessible(page)
    await page.locator("[name=cron]").fill("0 25 * * *")
    await expect(preview).to_contain_text("Bad hour")
    await page.get_by_label("Repeat").select_option("every")
    await page.locator("#count").fill("6")
    await expect(preview).to_contain_text("Every 6 hours")
    await page.get_by_label("Action").select_option("command")
    await page.locator("[name=command]").fill("echo '<i>41%</i>'")
    await page.get_by_label("Leave the result").select_option(label="Board")
    await page.get_by_role("button", name="Create job").click()

    await page.get_by_role("button", name="Run now").click()
    await expect(page.locator("#history summary")).to_have_text("<i>41%</i>")
    await assert_accessible(page)
    assert (await crew.row(kind="note"))["content"] == "<i>41%</i>"

    before = await Job(crew, "1").read()
    await page.get_by_role("link", name="Edit").click()
    await expect(preview).to_contain_text("Every 6 hours")
    await page.get_by_role("button", name="Save").click()
    await page.wait_for_url("**/cron/1")
    assert await Job(crew, "1").read() == before


@pytest.mark.slow
async def test_the_owner_reads_an_agents_job_before_approving_it(crew, script, page):
    await add(crew, name="Already there")
    script.then(
        {"mcp": "cron_add", "arguments": {"name": "Watch CI", "message": "Check the build", "every": 900}}, "ok"
    )
    await crew.chat("Keep an eye on it")
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/cron")
    await expect(page.locator(".jobs a.strong")).to_have_text(["Watch CI", "Already there"])
    await assert_accessible(page)
    await page.get_by_role("link", name="Review").click()
    await expect(page.locator("#about pre")).to_have_text("Check the build")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#about")).to_contain_text("Next run")
    assert (await Job(crew, "2").read())["approved"]
