"""Measures recovery from `kill -9`: from the launch until the model has the resumed prompt, and 50 cut chats."""

import argparse
import asyncio
import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support import real_agents
from support.crew import OwnProcess, until
from support.mock_model import MockModel, Wait, turn
from support.quick_agent import QuickAgent

GOAL_SECONDS = 2.4
RESUMED = turn("[Continue — automatic after a restart]")


@contextlib.asynccontextmanager
async def gateway(agent):
    """With default settings but for the switch. Its model leaves every first request hanging, and answers a resume."""
    connector = aiohttp.TCPConnector(force_close=True)
    with tempfile.TemporaryDirectory() as folder:
        async with MockModel(record=False) as model, aiohttp.ClientSession(connector=connector) as http:
            crew = OwnProcess(Path(folder), QuickAgent(Path(folder) / "unused"), http)
            if agent == "builtin":
                crew.configure({"agent.default": agent, "model.name": "mock", "model.base_url": f"{model.url}/v1"})
            else:
                crew.configure(real_agents.set_up(agent, Path(folder) / agent, model.url).settings)
            crew.configure({"dashboard.resume_interrupted_turns": True})
            arrivals = []
            model.on(lambda request: RESUMED(request) and not arrivals.append(time.perf_counter()), "Done.")
            model.on(turn(), "So far ", Wait())
            try:
                yield await crew.start(), arrivals
            finally:
                await crew.end()


async def one_chat(agent, runs):
    seconds = []
    async with gateway(agent) as (crew, arrivals):
        for number in range(runs):
            name = f"chat{number}"
            await crew.send("Work.", name)
            await crew.row(name, holding="So far")
            await crew.end()
            await asyncio.sleep(1)  # The cut agent leaves, as it would before a service manager's restart.
            arrivals.clear()
            launched = time.perf_counter()
            await crew.start()
            seconds.append((await until(lambda: arrivals))[0] - launched)
            await crew.reaches("idle", slot=name)
    median = statistics.median(seconds)
    print(
        f"{agent}: launch to the resumed prompt, median of {runs}: {median:.2f} s"
        f" ({min(seconds):.2f} to {max(seconds):.2f}); the goal of {GOAL_SECONDS} s is"
        f" {'met' if median <= GOAL_SECONDS else 'missed'}"
    )


async def many_chats(count):
    async with gateway("builtin") as (crew, arrivals):
        for number in range(count):
            await crew.send("Work.", f"chat{number}")
        await crew.row("chat0", holding="So far")
        await crew.end()
        await asyncio.sleep(1)
        launched = time.perf_counter()
        await crew.start()
        while any(each["running"] or each["resume_at"] for each in await crew.ok("GET", "/api/chat/slots")):
            await asyncio.sleep(0.1)
        seconds = time.perf_counter() - launched
        completed = sum(each["ending"] == "completed" for each in await crew.ok("GET", "/api/chat/slots"))
    print(f"{count} cut chats: {len(arrivals)} resumed prompts, {completed} completed, {seconds:.1f} s from the launch")
    if not len(arrivals) == completed == count:
        sys.exit("Not every chat was resumed exactly once.")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="*", default=["builtin", "opencode"])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--chats", type=int, default=50)
    options = parser.parse_args()
    for agent in options.agents:
        await one_chat(agent, options.runs)
    if options.chats:
        await many_chats(options.chats)


if __name__ == "__main__":
    asyncio.run(main())
