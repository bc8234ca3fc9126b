"""A gateway under test, in this process or in one of its own, with a client that goes in by HTTP."""

import asyncio
import contextlib
import inspect
import io
import json
import os
import signal
import sqlite3
import sys
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from support.clock import SkippingClock

from kirocrew import tokens
from kirocrew.callers import GATEWAY
from kirocrew.dashboard.chat_handlers import link_slot
from kirocrew.dashboard.server import listening
from kirocrew.gateway import Gateway
from kirocrew.home import Home

PATIENCE = 60
KIROCREW = [sys.executable, "-m", "kirocrew"]
SWITCH_ON = {"dashboard.resume_interrupted_turns": True, "dashboard.resume_settle_seconds": 0}


async def until(condition, patience=PATIENCE):
    """The first true value of the function, which may be async."""
    deadline = asyncio.get_running_loop().time() + patience
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        assert asyncio.get_running_loop().time() < deadline, f"still false: {inspect.getsource(condition).strip()}"
        await asyncio.sleep(0.01)


async def frames_until(socket, kind):
    frames = [await socket.receive_json()]
    while frames[-1]["type"] != kind:
        frames.append(await socket.receive_json())
    return frames


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def refusal(self):
        return self.status, self.json.get("code")

    @property
    def frames(self):
        """The data of an event stream's frames."""
        lines = [line[6:] for line in self.body.decode().split("\n") if line.startswith("data: ")]
        return [line if line == "[DONE]" else json.loads(line) for line in lines]


class Crew:
    """Subclasses say how it starts and ends. Most methods act on the chat named `main` unless told another."""

    def __init__(self, folder, script, http):
        self.home = Home(folder / "home")
        self.script, self.http = script, http
        self.port, self.token = 0, None
        self.env = {**os.environ, "KIROCREW_HOME": str(self.home.path)}
        self.home.create()
        self.configure({"agents.scripted": {"command": script.command, "env": script.env}})

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def configure(self, settings):
        """Writes dotted keys to config.toml, for the next start."""
        document = tomlkit.parse(self.home.config.read_text() if self.home.config.exists() else "").unwrap()
        for key, value in settings.items():
            *sections, name = key.split(".")
            table = document
            for section in sections:
                table = table.setdefault(section, {})
            table[name] = value
        self.home.config.write_text(tomlkit.dumps(document))

    async def request(self, method, path, body=None, *, token=..., headers=None, **options):
        """As the owner, unless `token` is another or None. A body that is not bytes is sent as JSON."""
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        if body is not None:
            options["data"] = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        async with self.http.request(method, self.url + path, headers=headers, **options) as response:
            return Answer(response.status, response.headers, await response.read())

    async def ok(self, method, path, body=None, **options):
        answer = await self.request(method, path, body, **options)
        assert answer.status == 200, answer.body
        return answer.json

    async def set(self, settings):
        """Changes dotted keys in the running gateway."""
        await self.ok("PATCH", "/api/config", settings)

    async def create(self, slot="main", **fields):
        return await self.ok("POST", "/api/chat/slots", {"name": slot, **fields})

    async def send(self, message, slot="main", **fields):
        """Returns as soon as the message is accepted."""
        return await self.ok("POST", "/api/chat?ws=1", {"message": message, "slot": slot, **fields})

    async def chat(self, message, slot="main", **fields):
        """Sends, and returns the chat's rows once it is idle."""
        await self.send(message, slot, **fields)
        return await self.settled(slot)

    async def note(self, content, slot="main", **fields):
        return await self.ok("POST", f"/api/chat/slots/{slot}/note", {"content": content, **fields})

    async def receipt(self, note, slot="main"):
        """What has become of the note's two halves."""
        found = await self.ok("GET", f"/api/chat/slots/{slot}/notes/{note['id']}")
        return found["visible"], found["context"]

    async def act(self, action, slot="main", body=None, **options):
        """POSTs `stop`, `continue`, `approve`, `context`... and returns the answer, whatever its status."""
        return await self.request("POST", f"/api/chat/slots/{slot}/{action}", body, **options)

    async def read(self, slot="main"):
        return await self.ok("GET", f"/api/chat/slots/{slot}")

    async def summary(self, slot="main"):
        return (await self.read(slot))["summary"]

    async def rows(self, slot="main", role=None, kind=None):
        found = (await self.read(slot))["messages"]
        return [row for row in found if role in (None, row["role"]) and kind in (None, row["meta"].get("kind"))]

    async def row(self, slot="main", role=None, kind=None, holding=""):
        """Waits for such a row, and returns the last one."""

        async def matching():
            return [row for row in await self.rows(slot, role, kind) if holding in row["content"]]

        return (await until(matching))[-1]

    async def reaches(self, *states, slot="main"):
        """Waits for the chat to be in one of the states, and returns its summary."""

        async def there():
            summary = await self.summary(slot)
            return summary["state"] in states and summary

        return await until(there)

    async def settled(self, slot="main"):
        """The chat's rows, once no turn is open."""

        async def idle():
            transcript = await self.read(slot)
            return not transcript["running"] and transcript

        return (await until(idle))["messages"]

    async def prompts(self, count):
        """Waits until the scripted agent has had that many, and returns them all."""
        await until(lambda: len(self.script.prompts) >= count)
        return self.script.prompts

    async def notifications(self):
        return (await self.ok("GET", "/api/notifications"))["notifications"]

    def audit(self, event):
        with contextlib.closing(sqlite3.connect(self.home.store)) as db:
            found = db.execute("SELECT caller, slot, detail FROM audit WHERE event = ? ORDER BY id", [event])
            return [{"caller": caller, "slot": slot, **json.loads(detail)} for caller, slot, detail in found]

    def files_holding(self, text):
        """Those in the data folder. The gateway's threads may remove files and folders while this looks."""
        found = []
        for folder, _, names in os.walk(self.home.path):
            for file in (Path(folder, name) for name in names):
                with contextlib.suppress(FileNotFoundError):
                    if text.encode() in file.read_bytes():
                        found.append(str(file.relative_to(self.home.path)))
        return found

    def socket(self, query="", token=...):
        headers = {"Authorization": f"Bearer {self.token if token is ... else token}"}
        return self.http.ws_connect(f"{self.url}/api/ws{query}", headers=headers, max_msg_size=0)

    async def sign_in(self, page):
        """Opens the dashboard in a Playwright page, by a one-time link."""
        await page.goto((await self.ok("POST", "/api/tokens", {"kind": "link"}))["url"])

    async def cli(self, *arguments, stdin=b"", command=KIROCREW):
        """Runs the real command on this data folder. Returns its status, its stdout and its stderr."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *command, *arguments, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        out, err = await process.communicate(stdin)
        return process.returncode, out.decode(), err.decode()

    async def restart(self, settings=None):
        """On the same port, with the same token."""
        await self.end()
        if settings:
            self.configure(settings)
        return await self.start()


class InProcess(Crew):
    """Quick, with a clock that can skip. Its end leaves open turns open, as a crash does."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.clock = SkippingClock()
        self.gateway = None
        self._serving = contextlib.AsyncExitStack()

    async def start(self):
        self.gateway = Gateway(self.home, self.clock)
        await self._serving.enter_async_context(listening(self.gateway, self.port))
        self.port = self.gateway.port
        self.token = self.token or (await self.gateway.run(tokens.mint, GATEWAY, tokens.TokenKind.API, "test")).secret
        return self

    async def end(self):
        await self._serving.aclose()

    async def link_elsewhere(self, slot="main"):
        """As a channel does when the owner takes the chat to a thread."""
        slot_id = int((await self.summary(slot))["id"])
        await self.gateway.run(link_slot, GATEWAY, slot_id, f"slack:C1/{slot_id}")

    async def run_out(self, seconds):
        """On a paused clock: waits until the gateway has set a timer for that long, and skips to its end."""
        await until(lambda: self.clock.monotonic() + seconds in [timer.due for timer in self.clock.timers])
        self.clock.skip(seconds)

    async def skip_until(self, condition, step=1):
        """Moves the clock on, a step at a time, until the function gives a true value."""

        async def skipping():
            value = condition()
            value = await value if inspect.isawaitable(value) else value
            if not value:
                self.clock.skip(step)
            return value

        return await until(skipping)


class OwnProcess(Crew):
    """The real `kirocrew gateway`. Its end is a real `kill -9`."""

    command = KIROCREW
    process = None

    async def start(self):
        with (self.home.path.parent / "stderr.log").open("ab") as log:
            self.process = await asyncio.create_subprocess_exec(
                *self.command,
                *("gateway", "--no-open", "--port", str(self.port)),
                env=self.env,
                cwd=self.home.path.parent,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
            )
        ready = (await self.process.stdout.readline()).decode()
        assert ready.startswith("KIROCREW_READY:"), self.stderr
        self.port = json.loads(ready.partition(":")[2])["port"]
        self.link = (await self.process.stdout.readline()).decode().strip()
        if self.token is None:
            cli = json.loads(self.home.address.read_text())["token"]
            self.token = (await self.ok("POST", "/api/tokens", {"label": "test"}, token=cli))["token"]
        return self

    @property
    def stderr(self):
        return (self.home.path.parent / "stderr.log").read_text()

    async def end(self, how=signal.SIGKILL):
        if self.process and self.process.returncode is None:
            self.process.send_signal(how)
            await self.process.communicate()
