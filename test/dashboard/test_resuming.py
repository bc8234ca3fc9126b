import asyncio

from playwright.async_api import expect
from support.crew import SWITCH_ON


async def mids(crew):
    return [row["meta"]["mid"] for row in await crew.rows()]


async def test_after_kill_9_the_page_catches_up_and_shows_the_automatic_resume(real_crew, page, script, accessible):
    crew = real_crew
    crew.configure(SWITCH_ON)
    script.then("Half of it. ", {"tool": "Deploy", "wait": "never"}).then("The rest.")
    await (await crew.start()).send("Do it")
    await crew.sign_in(page)
    await page.goto(f"{crew.url}/chat/main")
    await page.get_by_label("Approvals").select_option("Trust")
    await expect(page.get_by_text("Running")).to_be_visible()
    await expect(page.locator("#chat-approvals [selected]")).to_have_text("Trust")
    await crew.note("In mid-turn", source="ci")
    await crew.end()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()

    await crew.start()
    rows = page.locator(".rows")
    await expect(rows).to_contain_text("The rest.")
    await expect(page.get_by_text("Reconnecting")).to_be_hidden()
    await expect(rows).to_contain_text("Resumed automatically · after the app restarted · attempt 1 of 5")
    await expect(rows.locator("[data-role=error]")).to_have_text("The app restarted during this turn.")
    await expect(rows.locator(".notice.bad")).to_have_count(0)
    for text in "Half of it.", "Outcome unknown", "Note from ci", "choose it under Approvals":
        await expect(rows).to_contain_text(text)
    await expect(page.get_by_label("Approvals")).to_have_value("normal")
    assert await page.locator(".row").evaluate_all("rows => rows.map(row => row.dataset.mid)") == await mids(crew)
    await accessible()


async def test_a_page_that_missed_more_than_a_window_has_no_gap_and_no_double(crew, page, visit):
    await crew.create()
    await crew.note("Before")
    await visit()
    await page.context.set_offline(True)
    await crew.restart()
    await asyncio.gather(*(crew.note("Meanwhile") for _ in range(45)))
    await page.context.set_offline(False)
    await expect(page.locator(f"#row-{(await mids(crew))[-1]}")).to_be_in_viewport()
    await page.get_by_role("region", name="Transcript").evaluate("scroller => scroller.scrollTop = 0")
    await expect(page.locator(".row")).to_have_count(46)
    assert await page.locator(".row").evaluate_all("rows => rows.map(row => row.dataset.mid)") == await mids(crew)


async def test_a_countdown_is_cancelled_or_skipped_and_a_spent_budget_pauses(crew, page, visit, script, accessible):
    limits = {"dashboard.resume_backoff_seconds": 100, "dashboard.resume_retry_limit": 1}
    await crew.set(SWITCH_ON | limits | {"dashboard.resume_retry_window_minutes": 90})
    script.then({"exit": 1}, keep=True)
    await crew.send("Go")
    await visit()
    countdown = page.locator("#resume-countdown")
    await expect(countdown).to_contain_text("Resuming automatically in ")
    await expect(page.locator("#chats-recent")).to_contain_text("Resuming in ")
    await accessible()
    await countdown.get_by_role("button", name="Resume now").click()
    await expect(page.locator(".notice.bad")).to_have_count(2)
    await countdown.get_by_role("button", name="Cancel").click()
    await expect(page.locator("#chats-needs-you")).to_contain_text("Failed")

    await page.get_by_role("button", name="Resume", exact=True).click()
    await expect(countdown).to_be_visible()
    crew.clock.skip(100)
    await expect(page.locator(".rows")).to_contain_text("after an error ended the turn · attempt 1 of 1")
    await expect(page.locator(".rows")).to_contain_text("This chat has used its 1 automatic resume in 90 minutes.")
    await expect(page.locator("#chats-needs-you")).to_contain_text("Paused")
    await expect(page.locator(".notice.bad")).to_have_count(3)


async def test_a_retry_and_a_wait_for_a_free_agent_say_so(crew, page, visit, script):
    await crew.set({"agent.max_running": 1})
    script.then({"wait": "free"}).then({"fail": {"message": "503 Service Unavailable"}}).then({"wait": "go"}, "Fine")
    await crew.send("Hold the seat", "other")
    await crew.prompts(1)
    await crew.send("Go")
    await visit()
    await expect(page.locator("#chat-activity")).to_have_text("Waiting for a free agent")
    script.open("free")
    await expect(page.locator(".notice.warn")).to_contain_text("A temporary failure. Retry 1")
    script.open("go")
    await crew.skip_until(lambda: len(script.prompts) == 3)
    await expect(page.locator(".rows")).to_contain_text("Retried 1 time after a temporary failure.")


async def test_a_conversation_that_is_too_long_is_compressed_by_a_button(crew, page, visit, script):
    script.then({"fail": {"message": "prompt is too long: maximum context length exceeded"}})
    script.then("In short.").then("Going on.")
    await crew.chat("Go")
    await visit()
    await page.get_by_role("button", name="Compress").click()
    await expect(page.locator(".rows")).to_contain_text("Going on.")
    await page.get_by_text("Summary of the conversation so far").click()
    await expect(page.get_by_text("In short.")).to_be_visible()
