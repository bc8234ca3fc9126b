"""Keeps the gateway under mixed load, and prints its memory, open files and write-ahead log once a minute."""

import argparse
import asyncio
import itertools
import tempfile
from collections import Counter
from pathlib import Path

import aiohttp
import uvloop
from contenders import KiroCrew, mock_model


async def every(seconds, job, done):
    for number in itertools.count():
        await job(number)
        done[job.__name__] += 1
        await asyncio.sleep(seconds)


async def soak(crew, minutes):
    chats = [await crew.new_chat() for _ in range(20)]

    async def notes(number):
        await crew.note(chats[4 + number % 16])

    async def turns(number):
        await crew.turn(chats[number % 4])

    async def reads(number):
        chat = chats[number % 20]
        for path in "/api/chat/slots", f"/chat/{chat}", "/api/chat/search?q=board":
            await crew.call("GET", path)

    async def short_chats(_):
        chat = await crew.new_chat()
        await crew.turn(chat)
        await crew.call("DELETE", f"/api/chat/slots/{chat}")

    async def sockets(_):
        async with crew.http.ws_connect(f"{crew.url}/api/ws", headers=crew.headers) as socket:
            for _ in range(500):
                await socket.receive()

    done = Counter()
    async with asyncio.TaskGroup() as group:
        pace = {notes: 0.02, turns: 0.5, reads: 1, short_chats: 15, sockets: 0}
        load = [group.create_task(every(seconds, job, done)) for job, seconds in pace.items()]
        print("| minute | gateway, MiB | open files | log, MB | store, MB | notes | turns |\n" + "| --- " * 7 + "|")
        for minute in range(1, minutes + 1):
            await asyncio.sleep(60)
            log, store = ((crew.home / f"kirocrew.db{suffix}").stat().st_size / 1e6 for suffix in ("-wal", ""))
            memory, open_files = crew.process.memory_info().rss / 2**20, crew.process.num_fds()
            figures = f"{memory:.1f} | {open_files} | {log:.1f} | {store:.0f} | {done['notes']:,} | {done['turns']:,}"
            print(f"| {minute} | {figures} |", flush=True)
        for task in load:
            task.cancel()


async def main(minutes):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        async with mock_model() as model_url, aiohttp.ClientSession() as http:
            crew = KiroCrew(Path(folder), model_url, http)
            async with crew.running():
                await soak(crew, minutes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", nargs="?", type=int, default=20)
    uvloop.run(main(parser.parse_args().minutes))
