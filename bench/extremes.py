"""The longest that the event loop is held by the largest things that the limits allow."""

import asyncio
import contextlib
import io
import json
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import stalls
import uvloop
from contenders import ROOT, KiroCrew, mock_model
from scale import command

from kirocrew.callers import GATEWAY
from kirocrew.channels import mirror
from kirocrew.dashboard import chat_handlers
from kirocrew.gateway import Gateway
from kirocrew.home import Home

sys.path.append(str(ROOT / "test"))
from support.quick_agent import QuickAgent

LINKS = "".join(f'"resolved": "https://example.com/packages/p{n}/-/p{n}-1.2.{n}.tgz",\n' for n in range(3000))
PROSE = "Some **bold** text, `code` and a [link](https://example.com).\n\n" * 9500
CHINESE = "会议记录更新" * 333_000
RUNAWAY = "```c\na\n" + (" " * 80 + "\n") * 700 + "!\n```"
IMAGE = b"\x89PNG\r\n\x1a\n".ljust(5_000_000, b"x")
COUNT = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "


def fill(tx):
    def chat(name, count, role, kind, meta, app=None):
        slot_id = tx.insert("slots", name=name, app=app, created_at=0, active_at=0, row_count=count)
        sql = "INSERT INTO transcript (slot_id, role, kind, at, meta, content) SELECT ?, ?, ?, 1, ?, ? FROM n"
        tx.run(COUNT + sql, count, slot_id, role, kind, meta, LINKS[:200])
        return slot_id

    sql = "INSERT INTO first_answers (caller, key, fingerprint, at) SELECT 'app:gone', i, randomblob(32), ? FROM n"
    tx.run(COUNT + sql, 100_000, tx.now)
    sql = "INSERT INTO cron_jobs (name, message, every, timezone, app) SELECT i, 'hi', 60, 'UTC', 'gone' FROM n"
    tx.run(COUNT + sql, 1000)
    sql = "INSERT INTO cron_runs (job_id, cause, status, due_at, started_at, ended_at, output)"
    tx.run(f"{COUNT}{sql} SELECT id, 'manual', 'ok', 1, 1, 2, ? FROM n, cron_jobs", 100, LINKS[:1000])
    sql = "INSERT INTO cron_jobs (name, message, every, timezone) SELECT i, ?, 60, 'UTC' FROM n"
    tx.run(COUNT + sql, 1000, LINKS[:40_000])
    sql = "INSERT INTO cron_runs (job_id, cause, status, due_at, started_at, ended_at, output)"
    tx.run(f"{COUNT}{sql} SELECT 2000, 'manual', 'ok', 1, 1, 2, ? FROM n", 100, CHINESE[:100_000])
    sql = "INSERT INTO tokens (hash, kind, label, created_at) SELECT randomblob(32), 'api', i, 1 FROM n"
    tx.run(COUNT + sql, 10_000)
    chat("tools", 50_000, "tool", "", "{}")
    slot_id = chat("notes", 100_000, "inject", "note", '{"app": "board"}', "board")
    sql = "INSERT INTO notes (slot_id, source, app, visible, context, at, content)"
    tx.run(f"{COUNT}{sql} SELECT ?, 'note', 'board', 'shown', 'skipped', ?, '' FROM n", 100_000, slot_id, tx.now)
    return slot_id


def timed_link(tx, slot_id):
    """Timed from inside, since a link by the API needs a platform. It has the recap that a thread would get."""
    began = time.perf_counter()
    chat_handlers.link_slot(tx, GATEWAY, slot_id, "slack:@U1")
    assert tx.value("SELECT count(*) FROM channel_outbox") == 0  # Every note is the app's, so none is recapped.
    return (time.perf_counter() - began) * 1000


async def prepare(crew):
    gateway = Gateway(Home(crew.home))
    mirror.attach(gateway)
    await gateway.config.change({"channels.slack.enabled": True, "channels.slack.allowed_users": ["U1"]})
    held = await gateway.run(timed_link, await gateway.run(fill))
    await gateway.config.change({"channels.slack.enabled": False})
    await gateway.close()
    return held


def update_line(update):
    message = {"method": "session/update", "params": {"sessionId": "only", "update": update}}
    return (json.dumps(message, ensure_ascii=False) + "\n").encode().decode("latin-1")


def jobs(crew, agent):
    async def quick_turn(chat, *steps):
        agent.will(*steps)
        assert b'"completed"' in await crew.call("POST", "/api/chat", {"message": "go", "slot": chat, "agent": "quick"})
        await crew.newest(chat)
        await crew.call("GET", f"/chat/{chat}")

    async def images():
        await crew.call("POST", "/api/chat/slots", {"name": "images"})
        ids, url = [], f"{crew.url}/api/chat/slots/images/attachments"
        for _ in range(4):
            async with crew.http.post(url, data=io.BytesIO(IMAGE), headers=crew.headers) as response:
                ids.append((await response.json())["id"])
        assert b'"completed"' in await crew.call(
            "POST", "/api/chat", {"message": "hi", "slot": "images", "attachments": ids}
        )

    async def export_and_import():
        await command(crew, "export", crew.folder / "out", "--chat", "images")
        file = crew.folder / "out/dashboard_images.jsonl"
        copy = file.rename(file.with_name("copy.jsonl"))
        copy.write_bytes(copy.read_bytes().partition(b"\n")[2])
        await command(crew, "import", copy)

    async def longest_row():
        (file := crew.folder / "line.jsonl").write_text(json.dumps({"role": "user", "content": "word " * 800_000}))
        await command(crew, "import", file)
        await crew.newest("line")
        await crew.call("GET", "/chat/line")

    async def chinese():
        chunk = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": CHINESE}}
        await quick_turn("chinese", ["write", update_line(chunk)])
        while not json.loads(await crew.call("GET", "/api/chat/search?q=记录"))["complete"]:
            pass

    async def full_queue():
        agent.will(["wait"])
        for _ in range(10):
            await crew.call("POST", "/api/chat?ws=1", {"message": LINKS[:199_000], "slot": "queue", "agent": "quick"})
        await crew.call("GET", "/chat/queue")

    async def stop_at_approvals():
        call = {"toolCallId": "1", "rawInput": {"text": PROSE[:190_000]}}
        ask = {"method": "session/request_permission", "params": {"sessionId": "only", "toolCall": call, "options": []}}
        agent.will(*(["write", json.dumps({"id": number, **ask}) + "\n"] for number in range(99)), ["wait"])
        await crew.call("POST", "/api/chat?ws=1", {"message": "go", "slot": "asks", "agent": "quick"})
        while json.loads(await crew.call("GET", "/api/chat/slots/asks?limit=1"))["total"] < 100:
            await asyncio.sleep(0.1)
        await crew.call("POST", "/api/chat/slots/asks/stop")

    async def read_together():
        for _ in range(60):
            await crew.call("POST", "/api/chat/slots/tools/note", {"content": LINKS[:40_000]})
        await asyncio.gather(*(crew.call("GET", "/api/chat/slots/tools") for _ in range(10)))

    async def remove_app():
        await crew.call("POST", "/api/apps", {"name": "gone", "permissions": {}})
        await crew.call("DELETE", "/api/apps/gone")

    async def many_values():
        body = io.BytesIO(b'{"messages": [' + b"[]," * 2_600_000 + b"[]]}")
        async with crew.http.post(f"{crew.url}/v1/chat/completions", data=body, headers=crew.headers) as response:
            assert response.status == 413

    async def erase():
        slot_id = json.loads(await crew.newest("notes"))["summary"]["id"]
        await crew.call("DELETE", "/api/chat/slots/notes")
        await crew.call("DELETE", f"/api/chat/closed/{slot_id}")

    def tool_call(chat, **fields):
        line = update_line({"sessionUpdate": "tool_call", "toolCallId": "1", **fields})
        return lambda: quick_turn(chat, ["write", line])

    diff = {"type": "diff", "path": "lock.json", "oldText": LINKS, "newText": LINKS}
    image = {"type": "content", "content": {"type": "image", "data": "x" * 30_000_000}}
    return {
        "a 40,000-character note of links": lambda: crew.call(
            "POST", "/api/chat/slots/tools/note", {"content": LINKS[:40_000]}
        ),
        "a replay past 50,000 tool rows": lambda: crew.turn("tools"),
        "a replay past 100,000 of an app's notes": lambda: crew.turn("notes"),
        "an edit of a 200 KB file of links, and its page": tool_call(
            "edit", content=[diff], rawInput=[LINKS[:150_000]]
        ),
        "edits of 20 MB of Chinese in one call, and their page": tool_call(
            "edits", content=[{"type": "diff", "path": "a", "newText": CHINESE[:330_000]}] * 20
        ),
        "a tool's image of 30 MB": tool_call("image", content=[image]),
        "a tool's input of 300,000 records": tool_call("records", rawInput=[{"ids": [n]} for n in range(300_000)]),
        "a tool's input of 230,000 nested lists": tool_call(
            "nested", rawInput=[json.loads("[" * 20 + "]" * 20)] * 11_500
        ),
        "a Stop at 99 approvals of 190 KB": stop_at_approvals,
        "code on which a lexer runs away, and its page": lambda: quick_turn("code", ["say", RUNAWAY]),
        "a 2 MB reply in one chunk, and its page": lambda: quick_turn("reply", ["say", (LINKS * 10)[:2_000_000]]),
        "a message with 20 MB of images": images,
        "its export and import": export_and_import,
        "an imported row of 4 million characters, and its page": longest_row,
        "a queue of 2 MB, and its page": full_queue,
        "10 clients reading 2 million characters each": read_together,
        "a 600 KB reply of short paragraphs, and its page": lambda: quick_turn("prose", ["say", PROSE]),
        "a reply of 2 million Chinese characters, and a search for it": chinese,
        "a list of 40 MB of cron jobs": lambda: crew.call("GET", "/api/crons"),
        "a job's history of 30 MB": lambda: crew.call("GET", "/api/crons/2000/history"),
        "the page of 10,000 tokens": lambda: crew.call("GET", "/settings/access"),
        "refusing 8 MB of empty lists": many_values,
        "removing an app with 100,000 keys and 100,000 cron runs": remove_app,
        "erasing 100,000 notes": erase,
    }


async def main(folder):
    async with mock_model() as model_url, aiohttp.ClientSession() as http, contextlib.AsyncExitStack() as stack:
        crew, agent = KiroCrew(folder / "gateway", model_url, http), QuickAgent(folder / "agent")
        with (crew.home / "config.toml").open("a") as config:
            config.write(f'[agent]\ndefault = "builtin"\n[agents.quick]\ncommand = {json.dumps(agent.command)}\n')
        print("| job | longest stall, ms |\n| --- | --- |")
        print(f"| linking an app's chat of 100,000 notes | {await prepare(crew):.0f} |")
        await stack.enter_async_context(crew.running())
        worst = await stack.enter_async_context(stalls.watching(crew.port))
        socket = await stack.enter_async_context(
            http.ws_connect(f"{crew.url}/api/ws", headers=crew.headers, max_msg_size=0)
        )

        async def listen():
            async for _ in socket:
                pass

        stack.callback(asyncio.create_task(listen()).cancel)
        for label, job in jobs(crew, agent).items():
            await job()
            print(f"| {label} | {await worst():.0f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        uvloop.run(main(Path(scratch)))
