"""What the fake Slack and the fake Discord share: the messages, the faults to inject, and a user's actions."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from aiohttp import web
from support.crew import until


class Spot(NamedTuple):
    """A channel, or with `root` a thread in it."""

    channel: str
    root: str | None = None


@dataclass
class Message:
    id: str
    spot: Spot
    user: str
    text: str
    files: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)
    edits: int = 0

    @property
    def thread(self):
        return Spot(self.spot.channel, self.spot.root or self.id)


class FakeService:
    """Subclasses speak the wire protocol. Their rate windows are a tenth of the real ones, so tests stay quick."""

    def __init__(self, now=time.time):
        self.now = now
        self.messages, self.files, self.sockets = [], {}, []
        self.downloads, self.serving_files = 0, asyncio.Event()
        self.serving_files.set()
        self.pings, self.unfurls, self.violations = [], [], []
        self.limited = self.sign_ins = self.connections = 0
        self.down = False
        """Every request gets a 503."""
        self.refuses_posts = self.refuses_edits = False
        self.repeats = 1
        """How often each event is delivered."""
        self.faults = []
        """For the next posts, in order: `429`, `lose_answer`, `lose_request` or `hang`, which also loses the answer."""
        self.slow_history = None
        """An event that reading history waits for."""
        self.history_reads = 0
        self._silent = set()
        self._calls = defaultdict(list)
        self._closing = asyncio.Event()

    async def __aenter__(self):
        @web.middleware
        async def outage(request, handler):
            if self.down:
                return web.Response(status=503, text="upstream unavailable")
            self.sign_ins += request.path.endswith(self.SIGN_IN)
            try:
                return await handler(request)
            except ConnectionError:  # The gateway ended in mid-request. Logged, this would pass for its own fault.
                return web.Response(status=400)

        app = web.Application(middlewares=[outage])
        app.add_routes([*self.routes(), web.get("/socket", self._socket), web.get("/files/{id}", self.file)])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        self._closing.set()
        await self._runner.cleanup()

    # What a test does and sees

    def dm(self, user=None):
        return Spot(self.direct_channel(user or self.OWNER))

    async def say(self, text, spot=None, user=None, mention=False, files=None):
        """A person writes, by default the owner and directly. With no socket open, only history has it."""
        user = user or self.OWNER
        text = (f"<@{self.BOT}> " if mention else "") + self.typed(text)
        message = self.add(spot or self.dm(user), user, text)
        for name, data in (files or {}).items():
            self.files[key := str(len(self.files))] = data
            message.files.append({"name": name, "url": f"{self.url}/files/{key}", "size": len(data or b"")})
        await self.announce(message)
        return message

    def posts(self, spot=None):
        return [each for each in self.messages if each.user == self.BOT and each.spot == (spot or self.dm())]

    def texts(self, spot=None):
        return [self.shown(each.text) for each in self.posts(spot)]

    async def post(self, holding, spot=None):
        """Waits for the bot's message that holds the text."""
        return await until(lambda: next((m for m in self.posts(spot) if holding in self.shown(m.text)), None))

    def go_silent(self):
        """The open sockets stay open, and nothing more comes out of them."""
        self._silent.update(self.sockets)

    async def hang_up(self):
        for socket in list(self.sockets):
            await socket.close(code=1011)

    # For the subclasses

    def add(self, spot, user, text, **fields):
        self.messages.append(message := Message(self.next_id(), spot, user, text, **fields))
        return message

    def message(self, message_id):
        return next((each for each in self.messages if each.id == message_id), None)

    async def announce(self, message):
        for _ in range(self.repeats):
            await self.deliver(message)

    async def send(self, frame, socket=None):
        for each in [socket] if socket else list(self.sockets):
            if each not in self._silent:
                try:
                    await each.send_json(frame)
                except ConnectionError:
                    continue

    def over_limit(self, bucket, calls, seconds):
        """How long to wait, if this call is one too many."""
        now = time.monotonic()
        recent = self._calls[bucket] = [at for at in self._calls[bucket] if at > now - seconds]
        if len(recent) >= calls:
            self.limited += 1
            return recent[0] + seconds - now
        recent.append(now)
        return None

    async def with_fault(self, request, carry_out, too_many):
        fault = self.faults.pop(0) if self.faults else None
        if fault == "429":
            self.limited += 1
            return too_many(0.05)
        response = web.Response() if fault == "lose_request" else await carry_out()
        if fault == "hang":
            await self._closing.wait()
        if fault and request.transport:
            request.transport.abort()
        return response

    async def reading_history(self):
        self.history_reads += 1
        if self.slow_history:
            await self.slow_history.wait()

    async def file(self, request):
        self.downloads += 1
        await self.serving_files.wait()
        data = self.files[request.match_info["id"]]
        return web.Response(status=404) if data is None else web.Response(body=data)

    async def _socket(self, request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        self.connections += 1
        try:
            await self.greet(socket, request)
            async for frame in socket:
                if socket in self._silent:
                    continue
                if frame.type is web.WSMsgType.PING:
                    await socket.pong(frame.data)
                elif frame.type is web.WSMsgType.TEXT:
                    await self.heard(socket, frame.json())
        except ConnectionError:
            pass
        finally:
            if socket in self.sockets:
                self.sockets.remove(socket)
        return socket
