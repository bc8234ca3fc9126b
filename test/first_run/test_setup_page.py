import os
import re
import tomllib

import pytest
from playwright.async_api import expect
from support.accessibility import PHONE, assert_accessible
from support.mock_model import Fail

KEY = "an-unusual-key-0123456789"


async def ask_and_wait(page, message):
    await page.get_by_role("link", name="Start a chat").click()
    await page.wait_for_url(lambda url: "/setup" not in url)  # And for its scripts, without which Enter sends nothing.
    await page.locator("main textarea").fill(message)
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/chat/*")
    return page.url.rpartition("/")[2]


async def test_an_empty_data_folder_opens_on_set_up_and_leads_to_an_answer(new_page, new_crew, model):
    crew, page = await new_crew.start(), await new_page(viewport=PHONE)
    model.models = ["small", "large"]
    await crew.sign_in(page)
    assert page.url == f"{crew.url}/setup"

    await page.get_by_label("API key").fill("meant-for-anthropic")
    await page.get_by_role("radio", name="Ollama").check()
    await expect(page.get_by_label("Address")).to_have_value("http://127.0.0.1:11434/v1")
    await expect(page.get_by_label("API key")).to_have_value("")
    await page.get_by_label("Address").fill(model.url)
    await page.get_by_role("button", name="List models").press("Enter")
    await page.get_by_role("combobox", name="Model").select_option("large")
    await page.get_by_role("switch").press("Space")
    await page.get_by_label("API key").fill(KEY)
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Hello from the mock.")).to_be_visible()
    await expect(page.get_by_label("API key")).to_have_value("")
    await assert_accessible(page)

    saved = tomllib.loads(crew.home.config.read_text())
    assert (saved["model"]["name"], saved["dashboard"]) == ("large", {"resume_interrupted_turns": True})
    await ask_and_wait(page, "Count for me")
    await expect(page.get_by_role("main")).to_contain_text("word19")


async def test_settings_changes_the_model_and_keeps_the_saved_key(page, crew, model):
    await crew.ok("POST", "/api/setup", {"base_url": model.url, "key": KEY, "make_default": False})
    model.reset()
    model.on(lambda request: request.body["model"] == "missing", Fail("unknown_model"))
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/settings/agents")
    name = page.get_by_role("textbox", name="Model")
    await name.fill("missing")
    await name.press("Enter")
    await expect(page.get_by_text("The endpoint has no such model")).to_be_visible()
    await name.fill("other")
    await name.press("Enter")
    await expect(page.get_by_role("radio", name="In use other")).to_be_checked()
    assert model.requests[-1].headers["Authorization"] == f"Bearer {KEY}"
    assert crew.gateway.default_agent == "scripted"


@pytest.mark.slow
@pytest.mark.skipif("KIROCREW_TEST_MODEL_URL" not in os.environ, reason="needs llama.cpp at KIROCREW_TEST_MODEL_URL")
async def test_the_first_run_page_leads_to_an_answer_from_a_real_model(page, new_crew):
    crew = await new_crew.start()
    await crew.sign_in(page)
    await page.get_by_role("radio", name="llama.cpp").check()
    await page.get_by_label("Address").fill(os.environ["KIROCREW_TEST_MODEL_URL"])
    await page.get_by_role("button", name="Try and save").click()
    await expect(page.get_by_text("It works, and is saved.")).to_be_visible(timeout=120_000)
    assert crew.gateway.settings.model.context_tokens < 128_000

    slot = await ask_and_wait(page, "What is the capital of France?")
    await crew.row(slot, "assistant")
    reply = (await crew.settled(slot))[-1]
    assert (reply["role"], (await crew.summary(slot))["ending"]) == ("assistant", "completed")
    await expect(page.get_by_role("main")).to_contain_text(re.findall(r"\w+", reply["content"])[-1])
