"""What a person reads of a sub-agent's work, on its own page and in its parent's chat."""

import pytest
from playwright.async_api import expect
from support.accessibility import assert_accessible
from support.delegation import spawn

pytestmark = pytest.mark.slow


async def test_a_synthesis_row_shows_each_report_and_none_of_the_prompt_around_it(crew, script, page):
    script.then({"wait": "go"}, "Found **two** weeds.", match="Survey").then("All surveyed.", match="[Synthesis")
    script.then({"wait": "never"}, match="Water")
    await spawn(crew, "Survey the bed")
    await crew.ok("DELETE", f"/api/spawn/{await spawn(crew, 'Water the bed')}")
    script.open("go")
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/chat/main")
    await page.get_by_text("The sub-agents' results").click()
    expected = "1 Survey the bed Done Found two weeds. 2 Water the bed Cancelled"
    await expect(page.locator(".fold-body")).to_have_text(expected, use_inner_text=True)
    await assert_accessible(page)


async def test_a_sub_agents_page_follows_its_work_and_takes_an_approval(crew, script, page):
    removal = {"tool": "Remove the weeds", "input": {"command": "rm weeds"}, "ask": True}
    script.then({"wait": "go"}, "Looking around.", removal, "All clear.", match="Tidy")
    address = f"{crew.url}/sub-agents/{await spawn(crew, 'Tidy the bed')}"
    await crew.sign_in(page)
    await page.goto(address)
    script.open("go")
    transcript = page.get_by_role("region", name="Transcript")
    await expect(transcript).to_contain_text("Looking around.")
    await transcript.get_by_role("button", name="Allow", exact=True).click()
    await expect(transcript).to_contain_text("All clear.")
    await expect(page.locator("#subagent-state")).to_contain_text("Done")
    await expect(page).to_have_url(address)
