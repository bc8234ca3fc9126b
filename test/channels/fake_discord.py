"""Discord's HTTP API and gateway, on loopback."""

import json
import re
import uuid

from aiohttp import web
from channels.fake_service import FakeService, Spot

EPOCH_MS = 1_420_070_400_000
GUILD, APPLICATION, BOT_ROLE, HIDDEN = "900", "901", "902", "903"
INTENTS, PERMISSIONS = 37377, 309237713920
MESSAGE_CONTENT_LIMITED, SUPPRESS_EMBEDS = 1 << 19, 1 << 2
NONCE_SECONDS = 120
WHEN = "2026-01-01T00:00:00+00:00"


def answer(value, status=200, **headers):
    return web.Response(body=json.dumps(value), status=status, headers={"Content-Type": "application/json", **headers})


def error(status, code, message):
    return answer({"code": code, "message": message}, status)


def too_many(seconds):
    return answer({"message": "You are being rate limited.", "retry_after": seconds, "global": False}, 429, Via="1.1 x")


class FakeDiscord(FakeService):
    name, title = "discord", "Discord"
    BOT, OWNER, STRANGER, GENERAL = "100000000000000001", "100000000000000002", "100000000000000003", "910"
    LIMIT, SIGN_IN = 2000, "/users/@me"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tokens = {"bot_token": "made.up.bot-token"}
        self.has_intent, self.closes_with = True, None
        self.threads, self.unacknowledged, self.nonces = {}, {}, {}
        self._last = self._sequence = 0

    @property
    def api_url(self):
        return f"{self.url}/api/v10"

    def routes(self):
        application = {"id": APPLICATION, "name": "KiroCrew", "description": "", "icon": None, "verify_key": ""}
        application |= {"bot_public": False, "bot_require_code_grant": False, "owner": self._user(self.OWNER)}
        reads = {
            "/users/@me": lambda _: self._user(self.BOT),
            "/users/@me/guilds": lambda _: [{"id": GUILD, "name": "Home"}],
            r"/users/{id:\d+}": self._user,
            "/oauth2/applications/@me": lambda _: application | {"flags": MESSAGE_CONTENT_LIMITED * self.has_intent},
            "/gateway": lambda _: {"url": self._socket_url},
            "/guilds/{id}/channels": lambda _: [self._channel(self.GENERAL), self._channel(HIDDEN)],
            "/guilds/{id}/threads/active": lambda _: {"threads": [*map(self._channel, self.threads)], "members": []},
            "/channels/{id}": self._channel,
        }

        def reading(read):
            async def handle(request):
                found = read(request.match_info.get("id"))
                return error(404, 10003, "Unknown Channel") if found is None else answer(found)

            return handle

        def authorized(handler):
            async def handle(request):
                if request.headers.get("Authorization") != f"Bot {self.tokens['bot_token']}":
                    return error(401, 0, "401: Unauthorized")
                return await handler(request)

            return handle

        table = [("GET", path, reading(read)) for path, read in reads.items()] + [
            ("POST", "/users/@me/channels", self._open_dm),
            ("GET", "/channels/{id}/messages", self._history),
            ("POST", "/channels/{id}/messages", self._post),
            ("PATCH", "/channels/{id}/messages/{message}", self._edit),
            ("POST", "/channels/{id}/messages/{message}/threads", self._start_thread),
            ("POST", "/channels/{id}/threads", self._start_thread),
            ("PUT", "/channels/{id}/thread-members/{user}", reading(self._channel)),
            ("POST", "/interactions/{id}/{token}/callback", self._callback),
        ]
        return [web.route(method, f"/api/v10{path}", authorized(handler)) for method, path, handler in table]

    @property
    def _socket_url(self):
        return f"{self.url.replace('http', 'ws')}/socket"

    def direct_channel(self, user):
        return f"2{user[1:]}"

    def next_id(self):
        self._last = max(self._last + 1, (int(self.now() * 1000) + 1 - EPOCH_MS) << 22)
        return str(self._last)

    def typed(self, text):
        return text

    def shown(self, text):
        return re.sub(r"\\([^\w\s]|_)", r"\1", text)

    async def say(self, text, spot=None, *arguments, **options):
        if spot and spot.root and spot.root not in self.threads:
            await self._add_thread(spot, "a thread")
        return await super().say(text, spot, *arguments, **options)

    async def press(self, message, label, user=None):
        interaction = {"id": self.next_id(), "application_id": APPLICATION, "type": 3, "token": uuid.uuid4().hex}
        interaction |= {"version": 1, "attachment_size_limit": 1, "user": self._user(user or self.OWNER)}
        interaction |= {"data": {"component_type": 2, "custom_id": message.buttons[label]}}
        self.unacknowledged[interaction["id"]] = interaction
        await self._dispatch("INTERACTION_CREATE", interaction)

    async def deliver(self, message):
        guild = {} if message.spot.channel[0] == "2" else {"guild_id": GUILD}
        await self._dispatch("MESSAGE_CREATE", self._wire(message) | guild)

    async def _dispatch(self, event, data, socket=None):
        self._sequence += 1
        await self.send({"op": 0, "t": event, "s": self._sequence, "d": data}, socket)

    async def greet(self, socket, request):
        await self.send({"op": 10, "d": {"heartbeat_interval": 1000}}, socket)

    async def heard(self, socket, frame):
        if frame["op"] == 1:
            await self.send({"op": 11}, socket)
        elif frame["op"] == 6:
            await self.send({"op": 9, "d": False}, socket)
        elif self.closes_with:
            await socket.close(code=self.closes_with)
        elif frame["d"]["token"] != self.tokens["bot_token"]:
            await socket.close(code=4004)
        elif not self.has_intent or frame["d"]["intents"] != INTENTS:
            await socket.close(code=4014)
        else:
            ready = {"v": 10, "user": self._user(self.BOT), "guilds": [{"id": GUILD, "unavailable": True}]}
            ready |= {"session_id": uuid.uuid4().hex, "resume_gateway_url": self._socket_url}
            self.sockets.append(socket)
            await self._dispatch("READY", ready | {"application": {"id": APPLICATION, "flags": 0}}, socket)
            await self._dispatch("GUILD_CREATE", self._guild(), socket)

    def _user(self, user):
        name = "KiroCrew" if user == self.BOT else "Ada"
        return {"id": user, "username": name, "discriminator": "0", "avatar": None, "bot": user == self.BOT}

    def _guild(self):
        role = {"colors": {"primary_color": 0}, "permissions": "0", "position": 0}
        mine = {"id": BOT_ROLE, "name": "KiroCrew", "permissions": str(PERMISSIONS), "tags": {"bot_id": self.BOT}}
        return {
            "id": GUILD,
            "name": "Home",
            "owner_id": self.OWNER,
            "member_count": 3,
            "roles": [role | {"id": GUILD, "name": "@everyone"}, role | mine],
            "members": [{"user": self._user(self.BOT), "roles": [BOT_ROLE], "joined_at": WHEN, "flags": 0}],
            "channels": [self._channel(self.GENERAL), self._channel(HIDDEN)],
            "threads": [*map(self._channel, self.threads)],
        }

    def _spot(self, channel):
        if channel in self.threads:
            return Spot(self.threads[channel]["parent_id"], channel)
        return Spot(channel) if channel in (self.GENERAL, HIDDEN) or channel[0] == "2" else None

    def _channel(self, channel):
        if (spot := self._spot(channel)) is None:
            return None
        last = next((each.id for each in reversed(self.messages) if each.spot == spot), None)
        wire = {"id": channel, "last_message_id": self.next_id() if channel == HIDDEN else last}
        if spot.root:
            metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": WHEN}
            wire |= {"type": 11, "owner_id": self.BOT, "message_count": 0, "member_count": 1}
            return wire | {"guild_id": GUILD, "thread_metadata": metadata, **self.threads[channel]}
        if channel[0] == "2":
            return wire | {"type": 1, "recipients": [self._user(f"1{channel[1:]}")]}
        denied = [{"id": GUILD, "type": 0, "allow": "0", "deny": "1024"}] if channel == HIDDEN else []
        wire |= {"type": 0, "guild_id": GUILD, "position": 0, "permission_overwrites": denied}
        return wire | {"name": "hidden" if denied else "general"}

    def _wire(self, message):
        files = [
            {"id": str(n), "filename": f["name"], "size": f["size"], "url": f["url"], "proxy_url": f["url"]}
            for n, f in enumerate(message.files)
        ]
        wire = {"id": message.id, "channel_id": message.spot.root or message.spot.channel, "type": 0}
        return wire | {"author": self._user(message.user), "content": message.text, "attachments": files}

    async def _open_dm(self, request):
        return answer(self._channel(self.direct_channel(str((await request.json())["recipient_id"]))))

    async def _history(self, request):
        await self.reading_history()
        if (spot := self._spot(request.match_info["id"])) is None:
            return error(404, 10003, "Unknown Channel")
        if spot.channel == HIDDEN:
            return error(403, 50001, "Missing Access")
        found = [each for each in self.messages if each.spot == spot and int(each.id) > int(request.query["after"])]
        return answer([self._wire(each) for each in found[: min(int(request.query["limit"]), 100)]][::-1])

    async def _add_thread(self, spot, name):
        self.threads[spot.root] = {"parent_id": spot.channel, "name": name}
        await self._dispatch("THREAD_CREATE", self._channel(spot.root))

    async def _start_thread(self, request):
        channel, name = request.match_info["id"], (await request.json())["name"]
        root = request.match_info.get("message") or self.next_id()
        if channel != self.GENERAL:
            return error(403, 50001, "Missing Access")
        if root in self.threads:
            return error(400, 160004, "A thread has already been created for this message")
        if not 1 <= len(name) <= 100:
            self.violations.append("thread name")
        await self._add_thread(Spot(channel, root), name)
        return answer(self._channel(root))

    async def _post(self, request):
        fields = await request.json()

        async def carry_out():
            if (spot := self._spot(request.match_info["id"])) is None:
                return error(404, 10003, "Unknown Channel")
            if self.refuses_posts:
                return error(403, 50013, "Missing Permissions")
            if refusal := self._refusal(("post", spot), fields):
                return refusal
            message, at = self.nonces.get(fields.get("nonce"), (None, 0))
            if not (message and fields.get("enforce_nonce") and self.now() - at < NONCE_SECONDS):
                message = self.add(spot, self.BOT, fields["content"].strip(), buttons=self._buttons(fields))
                self.nonces[fields.get("nonce")] = message, self.now()
                await self.announce(message)
            return answer(self._wire(message))

        return await self.with_fault(request, carry_out, too_many)

    async def _edit(self, request):
        message, fields = self.message(request.match_info["message"]), await request.json()
        if message is None or message.spot != self._spot(request.match_info["id"]):
            return error(404, 10008, "Unknown Message")
        if self.refuses_edits:
            return error(400, 200000, "Message was blocked by automatic moderation")
        if refusal := self._refusal(("edit", message.spot), fields):
            return refusal
        message.text, message.buttons = fields["content"].strip(), self._buttons(fields)
        message.edits += 1
        return answer(self._wire(message))

    async def _callback(self, request):
        assert (await request.json())["type"] == 6
        del self.unacknowledged[request.match_info["id"]]
        return web.Response(status=204)

    def _buttons(self, fields):
        return {each["label"]: each["custom_id"] for row in fields.get("components", ()) for each in row["components"]}

    def _refusal(self, bucket, fields):
        if wait := self.over_limit(bucket, 5, 0.5):
            return too_many(wait)
        text = fields["content"]
        if not 0 < len(text.strip().encode("utf-16-le")) // 2 <= self.LIMIT or len(fields.get("nonce", "")) > 25:
            self.violations.append("Invalid Form Body")
            return error(400, 50035, "Invalid Form Body")
        if fields.get("allowed_mentions") != {"parse": []}:
            self.pings += re.findall(r"@everyone|@here|<@[!&]?\d+>", text)
        if not fields.get("flags", 0) & SUPPRESS_EMBEDS:
            self.unfurls += re.findall(r"https?://\S+", text)
        return None
