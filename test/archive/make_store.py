"""Makes a store that holds one of everything, through a real gateway, and records what that gateway answered.

Run it once for each new store format, before the release: `PYTHONPATH=test python test/archive/make_store.py`.
"""

import asyncio
import contextlib
import json
import lzma
import os
import sqlite3
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
from channels import steps
from channels.fake_slack import FakeSlack
from support import apps, cron, delegation
from support.crew import SWITCH_ON, OwnProcess
from support.script import Script

STORES = Path(__file__).with_name("stores")
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
FOLDER = "/usr"  # A sub-agent stores its working folder in full, and this one names no machine.


async def talk(crew, script):
    """The chat `main`, with every kind of row that a conversation has."""
    await crew.create(title="Everything")
    await crew.ok("PATCH", "/api/chat/slots/main", {"pinned": True})
    image = await crew.ok("POST", "/api/chat/slots/main/attachments?name=chart.png", PNG)
    await crew.note("The build passed.", source="ci")
    script.then({"think": "Hm."}, {"tool": "ls", "ask": True, "output": "a.txt"}, "会议 **heron**")
    await crew.send("Look at this", attachments=[image["id"]])
    asked = await crew.row(role="permission")
    await crew.act("approve", body={"request_id": asked["meta"]["approval_id"], "action": "approved"})
    await crew.settled()
    script.then({"fail": {"message": "prompt is too long"}})
    await crew.chat("And this")
    await crew.ok("POST", "/api/chat/slots/main/compress")
    await crew.settled()
    script.then({"fail": {"message": "API Error: 500 Internal server error"}}).then("Half", {"exit": 1}).then(
        {"exit": 1}
    )
    await crew.set({"dashboard.resume_retry_limit": 1, "dashboard.resume_backoff_seconds": 1} | SWITCH_ON)
    await crew.send("Go on")
    await crew.reaches("paused")
    await crew.set({"dashboard.resume_interrupted_turns": False})
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    await crew.restart()


async def fill(crew, script, slack):
    """Returns the secrets that it was given, and the paths whose answers must last."""
    await talk(crew, script)
    await crew.create("crew", folder=FOLDER)
    script.then(delegation.spawns("Survey"), "Sent out.", match="Dig").then("Clay.", match="Survey")
    await delegation.run_plan(crew, "Dig", "Plant", slot="crew", title="Garden")
    await delegation.plan_reaches(crew, "completed", "crew")
    job = await cron.add(crew, name="Report", cron="0 9 1 1 *", timezone="Europe/Berlin")
    await job.run()
    await crew.ok("POST", "/api/mates", {"name": "Ada", "instructions": "Be brief.", "mode": "trust_reads"})
    app = await apps.install(crew, cron=True)
    await crew.ok("POST", "/api/chat/slots", {"name": "board"}, token=app)
    await crew.ok("POST", "/api/chat/slots/board/note", {"content": "3 cards moved."}, token=app)
    await crew.create("secret", memory_mode="incognito")
    await crew.chat("Between us", "secret")
    await crew.chat("Old words", "closed")
    await crew.ok("DELETE", "/api/chat/slots/closed")
    await crew.chat("Later", "stopped")
    await crew.act("stop", "stopped")
    await steps.connected(crew, slack)
    await crew.chat("Hello", "linked")
    await slack.post("Hello", await steps.link(crew, slack, "linked"))

    script.then("Half an answer", {"tool": "make", "wait": "never"})
    await crew.send("A long task", "cut")
    await crew.row("cut", role="tool")
    await crew.send("Queued", "cut")
    await crew.note("Held", "cut", source="ci", maxAge=None)
    note_token = (await crew.ok("POST", "/api/chat/slots/main/note-token", {}))["token"]

    chats = [f"/api/chat/slots/{name}" for name in ("main", "crew", "board", "secret", "stopped", "linked")]
    paths = *chats, "/api/chat/closed", "/api/chat/slots/main/spend", "/api/chat/slots/crew/plan", "/api/spawn"
    secrets = {"api": crew.token, "note": note_token, "app": apps.secret(crew)}
    return secrets, [*paths, job.path, f"{job.path}/history", "/api/mates"]


async def make(folder):
    script = Script(folder / "script")
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http, FakeSlack() as slack:
        crew = OwnProcess(folder, script, http)
        steps.configure(crew, slack)
        try:
            await crew.start()
            secrets, paths = await fill(crew, script, slack)
            answers = {path: await crew.ok("GET", path) for path in paths}
            for path in filter(lambda path: "n" in answers[path], paths):
                del answers[path]["n"]  # The number of the last WebSocket event is that process's own.
        finally:
            await crew.end()  # A kill, in the middle of the turn in `cut`.
    with contextlib.closing(sqlite3.connect(crew.home.store)) as db:
        number = db.execute("PRAGMA user_version").fetchone()[0]
        db.execute("VACUUM")
    store = crew.home.store.read_bytes()
    record = json.dumps({"made_at": time.time(), "secrets": secrets, "answers": answers}, indent=1).encode()
    for path in folder, Path.home(), STORES.parents[2], sys.prefix:
        assert os.fsencode(path) not in store + record, path
    (STORES / f"format-{number}.db.xz").write_bytes(lzma.compress(store))
    (STORES / f"format-{number}.json.xz").write_bytes(lzma.compress(record))


if __name__ == "__main__":
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]  # slack-sdk would send even requests for loopback there.
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(make(Path(temporary).resolve()))
