"""Times the owner's notes before and while an app floods the gateway from 64 connections in another process."""

import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import uvloop
from contenders import NOTE, KiroCrew, mock_model

FLOOD_SECONDS = 30


async def flood(url, token):
    async def post_notes(http):
        while time.monotonic() < end:
            async with http.post(f"{url}/api/chat/slots/flooded/note", json={"content": NOTE}) as response:
                await response.read()

    end = time.monotonic() + FLOOD_SECONDS
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {token}"}) as http:
        await asyncio.gather(*(post_notes(http) for _ in range(64)))


async def report(label, crew, chat):
    times = []
    for _ in range(500):
        began = time.perf_counter()
        await crew.note(chat)
        times.append((time.perf_counter() - began) * 1000)
        await asyncio.sleep(0.005)
    print(f"{label}: p50 {statistics.median(times):.1f} ms, p95 {statistics.quantiles(times, n=20)[-1]:.1f} ms")


async def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        async with mock_model() as model_url, aiohttp.ClientSession() as http:
            crew = KiroCrew(Path(folder), model_url, http)
            async with crew.running():
                await crew.call("POST", "/api/apps", {"name": "flood", "permissions": {"api": ["/api/chat"]}})
                secret = {"X-App-Secret": (crew.home / "apps/flood/.app_secret").read_text().strip()}
                async with http.post(f"{crew.url}/api/apps/flood/token", headers=secret) as response:
                    token = json.loads(await response.read())["token"]
                as_app = {"Authorization": f"Bearer {token}"}
                (await http.post(f"{crew.url}/api/chat/slots", json={"name": "flooded"}, headers=as_app)).release()
                chat = await crew.new_chat()
                await report("quiet", crew, chat)
                flooder = await asyncio.create_subprocess_exec(sys.executable, __file__, crew.url, token)
                try:
                    await asyncio.sleep(1)
                    await report("flooded", crew, chat)
                finally:
                    flooder.kill()
                    await flooder.wait()


if __name__ == "__main__":
    uvloop.run(flood(*sys.argv[1:]) if sys.argv[1:] else main())
