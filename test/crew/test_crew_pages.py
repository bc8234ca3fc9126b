"""Plans and sub-agents in a browser."""

import pytest
from playwright.async_api import expect
from support.accessibility import assert_accessible
from support.delegation import plan_reaches, spawn

MARKUP = "<img src=x onerror=alert(1)> & plant"


async def open_chat(crew, page):
    await crew.create()
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/chat/main")


async def press(page, name):
    await page.get_by_role("button", name=name, exact=True).click()


async def test_a_person_writes_a_plan_and_follows_pauses_and_cancels_it(crew, script, page):
    script.then({"wait": "go"}, "dug").then({"wait": "never"})
    await open_chat(crew, page)
    await press(page, "Chat actions")
    await press(page, "Write a plan")
    await page.get_by_role("textbox", name="Stages").fill(f"1. Dig the bed\n2. {MARKUP}\n3. Water")
    await press(page, "Start the plan")
    panel = page.get_by_role("region", name="Plan", exact=True)
    await panel.get_by_text("0 of 3 stages done").click()
    await expect(panel.get_by_text(MARKUP)).to_be_visible()
    await press(page, "Pause")
    await expect(panel).to_contain_text("Pausing after this stage")
    script.open("go")
    await expect(panel).to_contain_text("1 of 3 stages done")
    await assert_accessible(page)
    await press(page, "Resume plan")
    await crew.prompts(2)
    await press(page, "Cancel plan")
    await press(page, "End the plan")
    await expect(panel).to_contain_text("Cancelled")


@pytest.mark.slow
async def test_a_person_edits_a_proposal_and_starts_it(crew, script, page):
    script.then({"mcp": "propose_plan", "arguments": {"stages": ["Dig\n- two feet deep", "Burn"]}}, "See the plan.")
    await open_chat(crew, page)
    await crew.chat("Plan the garden")
    await expect(page.get_by_role("region", name="Plan", exact=True).get_by_text("Burn", exact=True)).to_be_visible()
    await assert_accessible(page)
    await press(page, "Edit")
    stages = page.get_by_role("textbox", name="Stages")
    await stages.fill((await stages.input_value()).replace("Burn", "Plant"))
    await press(page, "Start the plan")
    assert (await plan_reaches(crew, "completed"))["stages"] == ["Dig\n- two feet deep", "Plant"]


@pytest.mark.slow
async def test_a_person_answers_a_sub_agent_in_its_parent_and_reads_what_it_did(crew, script, page):
    script.then({"tool": "Remove the weeds", "input": {"command": "rm weeds"}, "ask": True}, "All clear.", match="Tidy")
    script.then({"wait": "never"}, match="plant")
    await open_chat(crew, page)
    await spawn(crew, "Tidy the bed")
    await spawn(crew, MARKUP)
    panel = page.get_by_role("region", name="Sub-agents")
    await expect(panel).to_contain_text("rm weeds")
    await assert_accessible(page)
    await press(page, "Allow")
    await expect(panel).to_contain_text("1 sub-agent is working")
    await panel.get_by_role("link", name="See all").click()
    await press(page, "Cancel sub-agent 2")
    await expect(page.locator("#subagent-2")).to_contain_text(f"{MARKUP} Cancelled")
    await assert_accessible(page)
    await page.get_by_role("link", name="Tidy the bed").click()
    await expect(page.get_by_role("region", name="Transcript")).to_contain_text("All clear.")
    await assert_accessible(page)
    await page.get_by_role("link", name="Back to the chat").click()
    await expect(panel).to_contain_text("The sub-agents have ended")
