"""The dashboard's speed, with a real gateway and Chromium: python bench/dashboard.py [opening] [streaming]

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
from playwright.async_api import async_playwright

from kirocrew.chat import slots
from kirocrew.chat.model import Role
from kirocrew.chat.rows import add as add_row
from kirocrew.gateway import Gateway

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import browser, programs
from support.crew import OwnProcess
from support.script import Script

HISTORIES = (10, 30), (1000, 20_000), (10_000, 20_000)
ROUNDS = 7
ROW = "The board was **reconciled**, and three cards moved to Done. " * 3
REPLIES = {
    "paragraphs": ("", "A sentence with **bold** text and `code`, long enough to wrap once or twice. " * 2 + "\n\n"),
    "one code block": ("```python\n", "    total += price * quantity  # one line of many\n" * 3),
}
CHUNKS = 100, 1000
CHUNK_SECONDS = 0.005

LOADED = "performance.getEntriesByType('navigation')[0].loadEventStart"
FINISHED = "rows => document.querySelectorAll('[data-role=user], .usage').length === rows"
WEIGHT = """performance.getEntriesByType("resource")
    .filter(({ name }) => name.includes("/static/")).reduce((sum, file) => sum + file.encodedBodySize, 0)"""


@contextlib.asynccontextmanager
async def signed_in(chromium, chats=2, rows=0):
    with tempfile.TemporaryDirectory() as name:
        async with aiohttp.ClientSession() as http, await chromium.new_context() as context:
            crew = OwnProcess(Path(name), Script(Path(name) / "script"), http)
            await fill(crew.home, chats, rows)
            try:
                page = await context.new_page()
                await (await crew.start()).sign_in(page)
                yield crew, page
            finally:
                await crew.end()


async def fill(home, chats, rows):
    """Straight into the store, which is quicker than a request for each."""

    def write(tx):
        for name in [*(f"chat{number}" for number in range(chats - 2)), "main", "other"]:
            slot = slots.create(tx, name, title=f"The chat named {name}")
            for _ in range({"main": rows, "other": 30}.get(name, 1)):
                add_row(tx, slot, Role.ASSISTANT, ROW)

    gateway = Gateway(home)
    await gateway.run(write)
    await gateway.close()


def gateway_seconds(crew):
    """With its highlighter's."""
    gateway = psutil.Process(crew.process.pid)
    helpers = [each for each in gateway.children(recursive=True) if each.cmdline()[-1].endswith(".highlight")]
    return sum(sum(each.cpu_times()[:2]) for each in (gateway, *helpers))


async def opening(chromium):
    """The histories take turns, so that a busy moment of the machine falls on all alike."""
    async with contextlib.AsyncExitStack() as stack:
        visitors = [await stack.enter_async_context(signed_in(chromium, *size)) for size in HISTORIES]
        times = [[] for _ in HISTORIES]
        for crew, page in visitors:
            await page.goto(f"{crew.url}/chat/other")
        for _ in range(ROUNDS):
            for (crew, page), taken in zip(visitors, times, strict=True):
                await page.goto(crew.url)
                first_screen, before = await page.evaluate(LOADED), gateway_seconds(crew)
                async with page.expect_navigation():
                    await page.evaluate("""document.querySelector('#sidebar [href="/chat/main"]').click()""")
                taken.append((first_screen, await page.evaluate(LOADED), (gateway_seconds(crew) - before) * 1000))
        print("| chats | rows | first screen | switch | gateway's processor time for a switch |\n" + "| --- " * 5 + "|")
        for (chats, rows), taken in zip(HISTORIES, times, strict=True):
            medians = " | ".join(f"{statistics.median(each):.0f} ms" for each in zip(*taken, strict=True))
            print(f"| {chats:,} | {rows:,} | {medians} |")
        print(f"\nThe chat page's scripts and styles: {await page.evaluate(WEIGHT) / 1000:.1f} KB compressed\n")


async def stream(crew, page, start, chunk, count):
    """The seconds of processor time that the gateway and the page spend on one reply."""
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Performance.enable", {"timeDomain": "threadTicks"})

    async def spent():
        metrics = {each["name"]: each["value"] for each in (await devtools.send("Performance.getMetrics"))["metrics"]}
        return gateway_seconds(crew), metrics["TaskDuration"]

    crew.script.then(start, {"say": chunk, "times": count, "every": CHUNK_SECONDS})
    before = await spent()
    sent = await crew.send("Write")
    while (await crew.ok("GET", "/api/chat/slots"))[0]["running"]:  # Playwright's own waiting would cost the page time.
        await asyncio.sleep(0.5)
    await page.wait_for_function(FINISHED, arg=sent["turn"] * 2, polling=500, timeout=120_000)
    return [after - earlier for after, earlier in zip(await spent(), before, strict=True)]


async def streaming(chromium):
    print("| reply | length | gateway | page |\n" + "| --- " * 4 + "|")
    async with signed_in(chromium) as (crew, page):
        await page.goto(f"{crew.url}/chat/main")
        await stream(crew, page, *REPLIES["one code block"], 5)  # The first starts the agent and loads the highlighter.
        for count in CHUNKS:
            for name, (start, chunk) in REPLIES.items():
                gateway, in_page = await stream(crew, page, start, chunk, count)
                print(f"| {name} | {len(chunk) * count // 1000} KB | {gateway:.2f} s | {in_page:.2f} s |")


async def main():
    async with async_playwright() as playwright:
        arguments = ["--disable-gpu", *browser.NO_BACKGROUND_TRAFFIC]
        chromium = await playwright.chromium.launch(executable_path=programs.find("chromium"), args=arguments)
        for part in opening, streaming:
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                await part(chromium)


asyncio.run(main())
