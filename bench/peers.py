"""Measures KiroCrew beside opencode and nanobot in one run, and prints each result as a ratio to the best peer."""

import argparse
import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import aiohttp
import uvloop
from contenders import KiroCrew, Nanobot, Opencode, mock_model


class Measure(NamedTuple):
    label: str
    goal: float
    more_is_better: bool = False


SETTLE_SECONDS = 6  # For what a flood leaves to do, such as indexing, to end before the next one's turn.
MEASURES = {
    "notes": Measure("notes a second, 32 clients", 25, more_is_better=True),
    "note": Measure("one note, p50, ms", 5),
    "launch": Measure("launch to first answered request, ms", 2),
    "first_turn": Measure("launch to first turn done, ms", 2),
    "turn": Measure("a later turn, p50, ms", 2),
    "idle": Measure("memory, idle, MiB", 2),
    "busy": Measure("memory after 31 turns, MiB", 2),
    "newest": Measure("newest 50 of 3,000 rows, p50, ms", 2),
    "list": Measure("list 500 chats, p50, ms", 3),
}


async def p50(call, count):
    times = []
    for _ in range(count):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def launches_and_turns(contender, found):
    async with contender.running():
        await asyncio.sleep(2)
        found["idle"].append(contender.mebibytes())
    async with contender.running() as seconds:
        began = time.perf_counter()
        chat = await contender.new_chat()
        await contender.turn(chat)
        found["launch"].append(seconds * 1000)
        found["first_turn"].append((seconds + time.perf_counter() - began) * 1000)
        found["turn"].append(await p50(lambda: contender.turn(chat), 30))
        found["busy"].append(contender.mebibytes())


async def filled(contender):
    """Its 500 chats, the first with 3,000 rows."""
    chats = [await contender.new_chat() for _ in range(500 - len(json.loads(await contender.chats())))]
    for _ in range(3000):
        await contender.note(chats[0])
    return chats


async def notes_and_reads(contender, chats, found):
    async def flood(chats, seconds=3):
        async def client(chat):
            count = 0
            while time.perf_counter() - began < seconds:
                await contender.note(chat)
                count += 1
            return count

        began = time.perf_counter()
        return sum(await asyncio.gather(*map(client, chats))) / (time.perf_counter() - began)

    found["newest"].append(await p50(lambda: contender.newest(chats[0]), 200))
    found["list"].append(await p50(contender.chats, 50))
    found["note"].append(await p50(lambda: contender.note(chats[1]), 300))
    found["notes"].append(await flood(chats[2:34]))


def report(results):
    ours, *peers = results
    print(f"| measure | {' | '.join(results)} | ratio to the best peer | goal |")
    print("| --- " * (len(results) + 3) + "|")
    for key, (label, goal, more_is_better) in MEASURES.items():
        value = {name: statistics.median(found[key]) for name, found in results.items() if found[key]}
        ratios = [value[ours] / value[p] if more_is_better else value[p] / value[ours] for p in peers if p in value]
        cells = [f"{value[name]:,.{0 if value[name] >= 100 else 2}f}" if name in value else "" for name in results]
        verdict = (
            f"{min(ratios):.1f}× | {goal}×, {'met' if min(ratios) >= goal else 'missed'}" if ratios else f" | {goal}×"
        )
        print(f"| {label} | {' | '.join(cells)} | {verdict} |")


async def main(kinds, rounds):
    results = {kind.name: defaultdict(list) for kind in kinds}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:  # /tmp is often in memory, where an fsync is free.
        async with mock_model() as model_url, aiohttp.ClientSession() as http:
            contenders = [kind(Path(scratch) / kind.name, model_url, http) for kind in kinds]
            for _ in range(rounds):  # In turns, so that a noisy minute does not fall on one of them.
                for contender in contenders:
                    await launches_and_turns(contender, results[contender.name])
            async with contextlib.AsyncExitStack() as running:
                chats = {}
                for contender in filter(lambda each: each.note, contenders):
                    await running.enter_async_context(contender.running())
                    chats[contender] = await filled(contender)
                for _ in range(rounds):
                    for contender in chats:
                        await notes_and_reads(contender, chats[contender], results[contender.name])
                        await asyncio.sleep(SETTLE_SECONDS)
    report(results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of this many")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    options = parser.parse_args()
    peers = [] if options.alone else [Opencode, Nanobot]
    for peer in peers:
        peer.install()
    uvloop.run(main([KiroCrew, *peers], options.rounds))
