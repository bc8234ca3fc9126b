"""Search and the audit log over a large history: python bench/search.py [MEGABYTES]

The text is made up: words and Han characters drawn by Zipf's law, in rows of about 1 KB, one in ten of them Chinese.
"""

import asyncio
import contextlib
import itertools
import random
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from kirocrew.dashboard.server import listening
from kirocrew.gateway import Gateway
from kirocrew.home import Home
from kirocrew.search.index import Index
from kirocrew.store import files

CHATS = 1000
AUDIT_LINES = 1_000_000

random.seed(1)
WORDS = ["".join(random.choices(string.ascii_lowercase, k=2 + len(str(rank)))) for rank in range(100_000)]
HAN = [chr(0x4E00 + rank) for rank in range(4000)]

QUERIES = {
    "the commonest word": WORDS[0],
    "a rare word": WORDS[-1],
    "a word that is nowhere": "zanzibar",
    "a common and a rare word": f"{WORDS[0]} {WORDS[-1]}",
    "two rare words, never together": f"{WORDS[-1]} {WORDS[-2]}",
    "one Han character": HAN[0],
    "two Han characters": HAN[100] + HAN[200],
    "eight common Han characters, never in that order": "".join(HAN[:8]),
}


def sentences(vocabulary, between, end, count):
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1)))
    return [between.join(random.choices(vocabulary, cum_weights=weights, k=16)) + end for _ in range(count)]


def fill(home, megabytes):
    english, chinese = sentences(WORDS, " ", ". ", 200_000), sentences(HAN, "", "。", 50_000)
    count = megabytes * 1000

    def rows():
        for n in range(count):
            text = random.choices(english, k=11) if n % 10 else random.choices(chinese, k=20)
            yield 1 + n * CHATS // count, "".join(text)

    with contextlib.closing(files.open_writer(home)) as db:
        db.executescript("PRAGMA journal_mode = OFF; BEGIN")
        db.executemany(
            "INSERT INTO slots (name, created_at, active_at) VALUES (?, 0, 0)", [(f"chat{n}",) for n in range(CHATS)]
        )
        db.executemany("INSERT INTO transcript (slot_id, role, at, content) VALUES (?, 'user', 0, ?)", rows())
        db.executemany(
            "INSERT INTO audit (at, event, caller, slot, detail) VALUES (unixepoch(), ?, ?, ?, '{}')",
            ((f"event{n % 10}", f"app:{n % 2}", f"chat{n % CHATS}") for n in range(AUDIT_LINES)),
        )
        db.commit()
        return db.execute("SELECT total(length(CAST(content AS BLOB))) FROM transcript").fetchone()[0]


async def measure(home, text_bytes):
    gateway = Gateway(home)
    headers = {"Authorization": f"Bearer {gateway.cli_token}"}
    async with listening(gateway, 0), aiohttp.ClientSession(gateway.local_url, headers=headers) as http:

        async def timed(path, body=None, **params):
            start = time.perf_counter()
            async with http.request("POST" if body else "GET", path, json=body, params=params) as response:
                response.raise_for_status()
                await response.read()
            return (time.perf_counter() - start) * 1000

        async def report(label, path, body=None, **params):
            start = time.process_time()
            median = statistics.median([await timed(path, body, **params) for _ in range(5)])
            print(f"{label}: {median:.1f} ms, and {(time.process_time() - start) / 5 * 1000:.1f} ms of CPU")

        note = "/api/chat/slots/chat0/note", {"content": "A note.", "maxAge": 0.01}
        start, notes = time.process_time(), []
        indexing = asyncio.create_task(gateway.part(Index).catch_up(float("inf")))
        while not indexing.done():
            notes.append(await timed(*note))
            await asyncio.sleep(0.2)
        size = sum(file.stat().st_size for file in home.search.iterdir())
        print(
            f"text: {text_bytes / 1e6:.0f} MB; index: {size / 1e6:.0f} MB, in {time.process_time() - start:.0f} CPU s"
        )
        print(f"a note while indexing: {statistics.median(notes):.1f} ms, at worst {max(notes):.0f} ms")
        await report("a note afterwards", *note)
        for label, query in QUERIES.items():
            await report(label, "/api/chat/search", q=query)
        await report("audit, one filter", "/api/audit", slot="chat7")
        await report("audit, two filters that no line passes", "/api/audit", event="event0", caller="app:1")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        asyncio.run(measure(home, fill(home, int(sys.argv[1]) if sys.argv[1:] else 2000)))
