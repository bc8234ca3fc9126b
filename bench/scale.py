"""Times the gateway at the usual size and at ten times it, with the longest that each job held the event loop."""

import argparse
import asyncio
import contextlib
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import aiohttp
import stalls
import uvloop
from contenders import ROOT, KiroCrew, mock_model
from peers import p50
from search import WORDS, sentences

from kirocrew.client import Client
from kirocrew.home import Home
from kirocrew.store import files

sys.path.append(str(ROOT / "test"))
from support.quick_agent import QuickAgent

CHATS, LONG_CHAT_ROWS, ROWS = 1000, 2000, 200_000  # The usual size. A row has about 1 KB.


def fill(home, times, rows_a_chat=ROWS // CHATS):
    """`long` is the long chat. All the others were last active long ago."""
    text, chats = sentences(WORDS, " ", ". ", 100_000), CHATS * times
    counts = [LONG_CHAT_ROWS * times, *[rows_a_chat] * (chats - 1)]
    with contextlib.closing(files.open_writer(home)) as db:
        db.executescript("PRAGMA journal_mode = OFF; BEGIN")
        for number, count in enumerate(counts, 1):
            rows = [
                (number, ("user", "assistant")[n % 2], 1e9 + n, "".join(random.choices(text, k=11)))
                for n in range(count)
            ]
            db.execute(
                "INSERT INTO slots (name, title, created_at, active_at, row_count, last_message)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                ("long" if number == 1 else f"chat{number}", rows[0][3][:50], number, 1e9, count, rows[-1][3][:200]),
            )
            db.executemany("INSERT INTO transcript (slot_id, role, at, content) VALUES (?, ?, ?, ?)", rows)
        db.commit()


async def command(crew, *arguments):
    process = await asyncio.create_subprocess_exec(
        *crew.cli, *map(str, arguments), env=crew.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert (await process.communicate(), process.returncode)[1] == 0, arguments


async def stream_to_sockets(crew, pages, chats=100, readers=9):
    """Each chat streams 200 chunks over four seconds, and a tenth socket reads nothing.

    A page's socket gets one chat's text, as HTML. A program's gets every chunk of every chat.
    """

    async def connect(number):
        chat = json.loads(await crew.newest(f"stream{number}")) if pages else None
        path = f"/live?after={chat['n']}&chat={chat['summary']['id']}" if pages else "/api/ws"
        socket = await crew.http.ws_connect(crew.url + path, headers=crew.headers, max_msg_size=0)
        await socket.receive()  # Its snapshot, or its greeting.
        return socket

    async def read(socket):
        heard = Counter()
        while heard["chat_done"] < chats:
            heard[(await socket.receive()).data[:30].split('"')[3]] += 1
            assert not heard["resync"]
        assert heard["stream"] if pages else heard["chat_chunk"] == chats * 200

    stalled, *sockets = await asyncio.gather(*map(connect, range(readers + 1)))
    stalled._response.connection.transport.pause_reading()
    sends = [{"message": "go", "slot": f"stream{number}", "agent": "quick"} for number in range(chats)]
    await asyncio.gather(*map(read, sockets), *(crew.call("POST", "/api/chat?ws=1", send) for send in sends))
    stalled._response.close()
    for socket in sockets:
        await socket.close()


async def download_export(crew):
    async with crew.http.get(f"{crew.url}/api/export", headers=crew.headers) as response:
        while await response.content.readany():
            pass


async def until_indexed(crew):
    while not json.loads(await crew.call("GET", "/api/chat/search?q=zanzibar"))["complete"]:
        await asyncio.sleep(1)


def with_streaming_agent(folder, model_url, http):
    crew = KiroCrew(folder / "gateway", model_url, http)
    agent = QuickAgent(folder / "agent")
    agent.will(*[["say", "a few more words ", 0.02]] * 200)
    with (crew.home / "config.toml").open("a") as config:
        config.write(
            f'[agent]\ndefault = "builtin"\nmax_running = 100\n[agents.quick]\ncommand = {json.dumps(agent.command)}\n'
        )
    return crew


async def measure(folder, model_url, http, times, results):
    crew = with_streaming_agent(folder, model_url, http)
    fill(Home(crew.home), times)
    launches = []
    for _ in range(5):
        async with crew.running() as seconds:
            launches.append(seconds * 1000)
    results["launch"].append((statistics.median(launches), None))

    async with crew.running(), stalls.watching(crew.port) as worst, Client(url=crew.url, token=crew.token) as client:

        async def timed(label, call, count=1):
            await worst()
            results[label].append((await p50(call, count), await worst()))
            print(f"{times}× {label}: {results[label][-1]}", file=sys.stderr)

        async def first_turn():
            await crew.call("PATCH", "/api/chat/slots/long", {"agent": ""})  # Makes it forget its session.
            await crew.turn("long")

        long_note = {"content": " ".join(random.choices(WORDS, k=8000))[:40_000]}
        await timed("build the search index", lambda: until_indexed(crew))
        await timed("list all chats", crew.chats, 9)
        await timed("open the long chat, 50 rows", lambda: crew.newest("long"), 99)
        await timed("open the long chat's page", lambda: crew.call("GET", "/chat/long"), 9)
        await timed("a note", lambda: crew.note("long"), 99)
        await timed("a 40,000-character note", lambda: crew.call("POST", "/api/chat/slots/chat2/note", long_note), 49)
        await timed("search, a common word", lambda: crew.call("GET", f"/api/chat/search?q={WORDS[0]}"), 9)
        await timed("search, a rare word", lambda: crew.call("GET", f"/api/chat/search?q={WORDS[-1]}"), 9)
        await timed("a turn that replays the long chat", first_turn, 9)
        await timed("client: a note", lambda: client.note("long", "A note."), 99)
        await timed("client: read 50 rows", lambda: client.read("long", limit=50), 99)
        for arguments in (
            *(["--help"], ["status"], ["chats"], ["note", "long", "A note."], ["chat", "hi", "-c", "long"]),
            *(["stop", "long"], ["token", "--api"], ["config", "get"], ["logs"], ["plan", "show", "long"]),
            *([name, "list"] for name in ("app", "cron", "mate", "channel", "spawn")),
        ):
            await timed(f"kirocrew {' '.join(arguments[:1])}", lambda arguments=arguments: command(crew, *arguments), 5)
        await timed("kirocrew resume", lambda: command(crew, "resume", "long"))
        await timed("kirocrew doctor", lambda: command(crew, "doctor"))
        await timed("kirocrew backup", lambda: command(crew, "backup", folder / "backup"))
        await timed("kirocrew export", lambda: command(crew, "export", folder / "export"))
        await timed("export as a ZIP over HTTP", lambda: download_export(crew))
        await timed("100 agents starting and streaming to 10 programs", lambda: stream_to_sockets(crew, pages=False))
        await timed("100 chats streaming to 10 programs", lambda: stream_to_sockets(crew, pages=False))
        await timed("100 chats streaming to 10 pages", lambda: stream_to_sockets(crew, pages=True))
        await timed("clean up all old chats", lambda: crew.call("POST", "/api/chat/slots/cleanup", {}))
    async with crew.running():
        results["kirocrew restart"].append((await p50(lambda: command(crew, "restart"), 5), None))
    shutil.rmtree(crew.folder)

    crew = KiroCrew(folder / "other", model_url, http)
    async with crew.running(), stalls.watching(crew.port) as worst:
        await timed("kirocrew import", lambda: command(crew, "import", folder / "export"))
    results["kirocrew restore"].append((await p50(lambda: command(crew, "restore", folder / "backup"), 1), None))


async def main(sizes):
    results = defaultdict(list)
    async with mock_model() as model_url, aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as http:
        for times in sizes:
            with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
                await measure(Path(folder), model_url, http, times, results)
    print(f"| job | {' | '.join(f'{times}×, ms' for times in sizes)} | longest stall, ms |")
    print("| --- " * (len(sizes) + 2) + "|")
    for label, figures in results.items():
        cells = [f"{ms:,.{0 if ms >= 10 else 1}f}" for ms, _ in figures]
        held = [stall for _, stall in figures if stall]
        print(f"| {label} | {' | '.join(cells)} | {f'{max(held):.0f}' if held else ''} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[1, 10], help="multiples of the usual size")
    uvloop.run(main(parser.parse_args().sizes))
