"""The dashboard's speed, with a real gateway and Chromium: python bench/dashboard.py

It opens and switches chats in a small and in a large history, streams replies of two lengths, and weighs the page.
"""

import asyncio
import contextlib
import statistics
import sys
import tempfile
from pathlib import Path

import aiohttp
import psutil
from playwright.async_api import async_playwright, expect

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import browser, programs
from support.crew import OwnProcess
from support.script import Script

HISTORIES = (10, 30), (1000, 20_000), (10_000, 20_000)
ROUNDS = 9
NOTE = "The board was reconciled, and three cards moved to Done. " * 3
REPLIES = {
    "paragraphs": ("", "A sentence with **bold** text and `code`, long enough to wrap once or twice. " * 2 + "\n\n"),
    "one code block": ("```python\n", "    total += price * quantity  # one line of many\n" * 3),
}
CHUNKS = 200, 2000
CHUNK_SECONDS = 0.005

LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
ANSWERED = "performance.getEntriesByType('navigation')[0].responseEnd"
WEIGHT = """performance.getEntriesByType("resource")
    .filter(({ name }) => name.includes("/static/")).reduce((sum, file) => sum + file.encodedBodySize, 0)"""


@contextlib.asynccontextmanager
async def signed_in(chromium):
    with tempfile.TemporaryDirectory() as name:
        async with aiohttp.ClientSession() as http, await chromium.new_context() as context:
            crew = OwnProcess(Path(name), Script(Path(name) / "script"), http)
            try:
                page = await context.new_page()
                await (await crew.start()).sign_in(page)
                yield crew, page
            finally:
                await crew.end()


async def fill(crew, chats, rows):
    names = ["main", "other", *(f"chat{number}" for number in range(chats - 2))]
    await asyncio.gather(*(crew.create(name, title=f"The chat named {name}") for name in reversed(names)))
    for name, count in ("main", rows), ("other", 30):
        await asyncio.gather(*(crew.note(NOTE, name) for _ in range(count)))


async def opening(chromium):
    """The histories take turns, so that a busy moment of the machine falls on all alike."""
    async with contextlib.AsyncExitStack() as stack:
        visitors = [await stack.enter_async_context(signed_in(chromium)) for _ in HISTORIES]
        for (crew, _), size in zip(visitors, HISTORIES, strict=True):
            await fill(crew, *size)
        times = [[] for _ in HISTORIES]
        for _ in range(ROUNDS):
            for (crew, page), taken in zip(visitors, times, strict=True):
                await page.goto(crew.url)
                first_screen = await page.evaluate(LOADED)
                await page.goto(f"{crew.url}/chat/other")
                async with page.expect_navigation():
                    await page.locator("#sidebar").get_by_text("The chat named main").click()
                taken.append((first_screen, await page.evaluate(LOADED), await page.evaluate(ANSWERED)))
        print("| chats | rows | first screen | switch to the chat | of which the gateway |\n" + "| --- " * 5 + "|")
        for (chats, rows), taken in zip(HISTORIES, times, strict=True):
            medians = " | ".join(f"{statistics.median(each):.0f} ms" for each in zip(*taken, strict=True))
            print(f"| {chats:,} | {rows:,} | {medians} |")
        print(f"\nThe chat page's scripts and styles: {await page.evaluate(WEIGHT) / 1000:.1f} KB compressed\n")


async def stream(crew, page, start, chunk, count):
    """The seconds of processor time that the gateway and the page spend on one reply."""
    slot = (await crew.ok("POST", "/api/chat/slots", {}))["key"]
    await crew.chat("Start the agent", slot)
    await page.goto(f"{crew.url}/chat/{slot}")
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def spent():
        metrics = {each["name"]: each["value"] for each in (await devtools.send("Performance.getMetrics"))["metrics"]}
        return sum(psutil.Process(crew.process.pid).cpu_times()[:2]), metrics["TaskDuration"]

    crew.script.then(start, {"say": chunk, "times": count, "every": CHUNK_SECONDS})
    before = await spent()
    await crew.ok("POST", "/api/chat?ws=1", {"message": "Write", "slot": slot})
    while (await crew.ok("GET", "/api/chat/slots"))[0]["running"]:  # Playwright's own waiting would cost the page time.
        await asyncio.sleep(0.5)
    await expect(page.locator(".usage")).to_have_count(2, timeout=60_000)
    return [after - earlier for after, earlier in zip(await spent(), before, strict=True)]


async def streaming(chromium):
    print("| reply | length | gateway | page |\n" + "| --- " * 4 + "|")
    async with signed_in(chromium) as (crew, page):
        for name, (start, chunk) in REPLIES.items():
            await stream(crew, page, start, chunk, 5)  # The first loads the highlighter.
            for count in CHUNKS:
                gateway, in_page = await stream(crew, page, start, chunk, count)
                print(f"| {name} | {len(chunk) * count // 1000} KB | {gateway:.2f} s | {in_page:.2f} s |")


async def main():
    async with async_playwright() as playwright:
        arguments = ["--disable-gpu", *browser.NO_BACKGROUND_TRAFFIC]
        chromium = await playwright.chromium.launch(executable_path=programs.find("chromium"), args=arguments)
        await opening(chromium)
        await streaming(chromium)


asyncio.run(main())
