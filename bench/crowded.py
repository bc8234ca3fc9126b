"""The event loop when the processors are full: 100 chats stream to 10 pages while the gateway does other work."""

import asyncio
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import aiohttp
import scale
import stalls
import ticking
import uvloop
from contenders import mock_model
from search import WORDS

from kirocrew.home import Home

LAUNCHES = 5


async def again(call):
    while True:
        await call()


async def stream_during(crew, *calls):
    async with asyncio.TaskGroup() as group:
        others = [group.create_task(again(call)) for call in calls]
        await scale.stream_to_sockets(crew, pages=True)
        for task in others:
            task.cancel()


async def measure(crew, longest, results):
    def export():
        return scale.download_export(crew)

    def search():
        return crew.call("GET", f"/api/chat/search?q={WORDS[0]}")

    jobs = {
        "the launch's first pages, which compile their templates": [],
        "an export": [export],
        "an export, and searches without pause": [export, search],
    }
    async with crew.running(), stalls.watching(crew.port) as worst:
        await scale.until_indexed(crew)
        await scale.stream_to_sockets(crew, pages=False)  # Starts the agents, and draws nothing.
        for label, calls in jobs.items():
            await worst()
            longest[0] = 0
            await stream_during(crew, *calls)
            results[label].append((longest[0], await worst()))


async def main(folder):
    results = defaultdict(list)
    (number := folder / "longest").write_bytes(bytes(8))
    async with mock_model() as model_url, aiohttp.ClientSession() as http:
        crew = scale.with_streaming_agent(folder, model_url, http)
        crew.command[: len(crew.cli)] = sys.executable, ticking.__file__, str(number)
        scale.fill(Home(crew.home), 10, rows_a_chat=2)
        for _ in range(LAUNCHES):
            await measure(crew, ticking.shared_number(number), results)
    print("| meanwhile | loop held, ms | slowest answer, ms |\n| --- | --- | --- |")
    for label, figures in results.items():
        cells = (f"{statistics.median(each):.0f}, at most {max(each):.0f}" for each in zip(*figures, strict=True))
        print(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        uvloop.run(main(Path(scratch)))
