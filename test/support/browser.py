"""Fixtures for a real Chromium. A worker starts it once, and each page gets cookies and storage of its own."""

from pathlib import Path

import pytest
from support import programs

NO_BACKGROUND_TRAFFIC = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
async def browser():
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        downloaded = playwright.chromium.executable_path
        use_download = not programs.find("chromium") and Path(downloaded).exists()
        chromium = await playwright.chromium.launch(
            executable_path=downloaded if use_download else programs.require("chromium"),
            args=["--disable-gpu", *NO_BACKGROUND_TRAFFIC],
        )
        yield chromium
        await chromium.close()


@pytest.fixture
async def new_page(browser):
    """Opens a page as another visitor, with Playwright's context options such as `viewport` and `locale`.

    An uncaught error or a breach of the Content Security Policy, in that page or one it opens, fails the test.
    """
    contexts, problems = [], []

    def note_breach(message):
        if message.type == "error" and "Content Security Policy" in message.text:
            problems.append(message.text)

    async def open_page(**options):
        context = await browser.new_context(**options)
        contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda report: problems.append(report.error.stack or report.error.message))
        context.on("console", note_breach)
        return await context.new_page()

    yield open_page
    for context in contexts:
        await context.close()
    if problems:
        pytest.fail("The page reported:\n" + "\n".join(problems), pytrace=False)


@pytest.fixture
async def page(new_page):
    return await new_page()
