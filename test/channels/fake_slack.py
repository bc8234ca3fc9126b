"""Slack's Web API and Socket Mode, on loopback."""

import html
import math
import re
import uuid

from aiohttp import web
from channels.fake_service import FakeService, Spot

from kirocrew.channels.slack.manifest import MANIFEST

PAGE = 15
NEEDS = {
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "im:history",
    "conversations.replies": "channels:history",
    "users.conversations": "channels:read",
    "users.info": "users:read",
}


def ok(**fields):
    return web.json_response({"ok": True, **fields})


def error(code):
    return web.json_response({"ok": False, "error": code})


def too_many(seconds):
    headers = {"Retry-After": str(math.ceil(seconds))}
    return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)


class FakeSlack(FakeService):
    name, title = "slack", "Slack"
    BOT, OWNER, STRANGER, GENERAL = "UBOT", "UOWNER", "USTRANGER", "CGENERAL"
    LIMIT, SIGN_IN = 4000, "/auth.test"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.tokens = {"bot_token": "xoxb-made-up-bot", "app_token": "xapp-made-up-app"}
        self.keeps_metadata = True
        self.errors = []
        """Codes that the next posts are answered with."""
        self.scopes = list(MANIFEST["oauth_config"]["scopes"]["bot"])
        self.unacknowledged = {}
        self._tickets, self._last = set(), 0

    @property
    def api_url(self):
        return f"{self.url}/api/"

    def routes(self):
        return [web.route("*", "/api/{method}", self._api)]

    def direct_channel(self, user):
        return f"D{user}"

    def next_id(self):
        self._last = max(self._last + 1, int(self.now() * 1e6))
        return f"{self._last // 10**6}.{self._last % 10**6:06}"

    def typed(self, text):
        return re.sub(r"https?://\S+", r"<\g<0>>", html.escape(text, quote=False))

    def shown(self, text):
        return html.unescape(re.sub(r"<(http[^|>]*)\|[^>]*>", r"\1", text))

    async def press(self, message, label, user=None):
        action = {"type": "button", **message.buttons[label]}
        payload = {"type": "block_actions", "user": {"id": user or self.OWNER}, "actions": [action]}
        await self._envelope("interactive", payload)

    async def deliver(self, message):
        event = self._wire(message) | {"channel": message.spot.channel}
        await self._envelope("events_api", {"type": "event_callback", "event": event})
        if f"<@{self.BOT}>" in message.text:
            await self._envelope("events_api", {"type": "event_callback", "event": event | {"type": "app_mention"}})

    async def _envelope(self, kind, payload):
        if self.sockets:
            frame = {"type": kind, "envelope_id": uuid.uuid4().hex, "payload": payload, "retry_attempt": 0}
            self.unacknowledged[frame["envelope_id"]] = frame
            await self.send(frame)

    async def greet(self, socket, request):
        self._tickets.remove(request.query["ticket"])
        await self.send({"type": "hello", "num_connections": len(self.sockets) + 1}, socket)
        self.sockets.append(socket)
        for frame in list(self.unacknowledged.values()):
            await self.send(frame | {"retry_attempt": 1, "retry_reason": "timeout"}, socket)

    async def heard(self, socket, frame):
        self.unacknowledged.pop(frame["envelope_id"], None)

    async def file(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.tokens['bot_token']}":
            raise web.HTTPFound("/sign-in")
        return await super().file(request)

    def _wire(self, message, metadata=False):
        wire = {"type": "message", "ts": message.id, "user": message.user, "text": message.text}
        if message.user == self.BOT:
            wire["bot_id"] = "BBOT"
        if message.spot.root:
            wire["thread_ts"] = message.spot.root
        elif replies := [each for each in self.messages if each.spot == message.thread]:
            wire |= {"thread_ts": message.id, "latest_reply": replies[-1].id, "reply_count": len(replies)}
        if message.files:
            files = [{"name": f["name"], "url_private": f["url"], "size": f["size"]} for f in message.files]
            wire |= {"subtype": "file_share", "files": files}
        return wire | (message.extra if metadata and self.keeps_metadata else {})

    async def _api(self, request):
        method = request.match_info["method"]
        sent_json = request.content_type == "application/json"
        if sent_json and not method.startswith("chat."):
            return error("invalid_arguments")
        fields = await request.json() if sent_json else {**request.query, **await request.post()}
        token = self.tokens["app_token" if method == "apps.connections.open" else "bot_token"]
        if request.headers.get("Authorization") != f"Bearer {token}":
            return error("invalid_auth")
        if method in NEEDS and NEEDS[method] not in self.scopes:
            return error("missing_scope")
        response = await getattr(self, method.replace(".", "_"))(request, fields)
        response.headers["x-oauth-scopes"] = ",".join(self.scopes)
        return response

    async def auth_test(self, request, fields):
        return ok(user="kirocrew", user_id=self.BOT, bot_id="BBOT", team="Test")

    async def apps_connections_open(self, request, fields):
        self._tickets.add(ticket := uuid.uuid4().hex)
        return ok(url=f"{self.url.replace('http', 'ws')}/socket?ticket={ticket}")

    async def users_info(self, request, fields):
        return ok(user={"id": fields["user"], "name": "handle", "profile": {"display_name": "Ada"}})

    async def conversations_open(self, request, fields):
        return ok(channel={"id": self.direct_channel(fields["users"])})

    async def users_conversations(self, request, fields):
        direct = {m.spot.channel for m in self.messages if m.spot.channel[0] == "D" and "im" in fields["types"]}
        return self._page("channels", [{"id": self.GENERAL, "name": "general"}, *({"id": d} for d in direct)], fields)

    async def conversations_history(self, request, fields):
        return await self._history(Spot(fields["channel"]), fields, newest_first=True)

    async def conversations_replies(self, request, fields):
        if self.message(fields["ts"]) is None:
            return error("thread_not_found")
        return await self._history(Spot(fields["channel"], fields["ts"]), fields, newest_first=False)

    async def _history(self, spot, fields, newest_first):
        await self.reading_history()
        oldest = float(fields.get("oldest", 0))
        found = [m for m in self.messages if m.id == spot.root or (m.spot == spot and float(m.id) > oldest)]
        wires = [self._wire(each, fields.get("include_all_metadata") in ("1", "true")) for each in found]
        return self._page("messages", wires[::-1] if newest_first else wires, fields)

    def _page(self, name, items, fields):
        start = int(fields.get("cursor", 0))
        more = {"response_metadata": {"next_cursor": str(start + PAGE)}} if start + PAGE < len(items) else {}
        return ok(**{name: items[start : start + PAGE]}, **more)

    async def chat_postMessage(self, request, fields):
        async def carry_out():
            if self.errors:
                return error(self.errors.pop(0))
            if self.refuses_posts or not (fields["channel"] == self.GENERAL or fields["channel"][0] == "D"):
                return error("channel_not_found")
            if wait := self.over_limit(fields["channel"], 10, 1):
                return too_many(wait)
            if problem := self._check(fields, unfurls=fields.get("unfurl_media", True) or fields.get("unfurl_links")):
                return error(problem)
            spot, extra = Spot(fields["channel"], fields.get("thread_ts")), {"metadata": fields.get("metadata", {})}
            message = self.add(spot, self.BOT, fields["text"], buttons=self._buttons(fields), extra=extra)
            await self.announce(message)
            return ok(channel=spot.channel, ts=message.id)

        return await self.with_fault(request, carry_out, too_many)

    async def chat_update(self, request, fields):
        message = self.message(fields["ts"])
        if message is None or message.spot.channel != fields["channel"]:
            return error("message_not_found")
        if self.refuses_edits:
            return error("edit_window_closed")
        if wait := self.over_limit("chat.update", 50, 6):
            return too_many(wait)
        if problem := self._check(fields, unfurls=True):
            return error(problem)
        message.text, message.buttons, message.edits = fields["text"], self._buttons(fields), message.edits + 1
        event = {"type": "message", "subtype": "message_changed", "channel": fields["channel"], "ts": self.next_id()}
        await self._envelope("events_api", {"event": event | {"message": self._wire(message)}})
        return ok(ts=message.id)

    def _buttons(self, fields):
        buttons = (each for block in fields.get("blocks", ()) for each in block.get("elements", ()))
        return {each["text"]["text"]: {"action_id": each["action_id"], "value": each["value"]} for each in buttons}

    def _check(self, fields, unfurls):
        text = fields.get("text", "")
        sections = [block["text"] for block in fields.get("blocks", ()) if block["type"] == "section"]
        self.pings += re.findall("<[!@][^>]*>", text + "".join(each["text"] for each in sections))
        if fields.get("link_names") or fields.get("parse") == "full" or not all(s.get("verbatim") for s in sections):
            self.pings += re.findall("@(?:everyone|channel|here)", text)
        if unfurls:
            links = re.findall(r"<(https?://([^|>]*))(?:\|([^>]*))?>", text)
            self.unfurls += [url for url, rest, label in links if not label or label not in rest]
            self.unfurls += re.findall(r"(?<!<)https?://\S+", text) if fields.get("parse") != "none" else []
        too_long = len(text.encode()) > self.LIMIT or any(len(each["text"]) > 3000 for each in sections)
        if problem := "msg_too_long" if too_long else None if text.strip() else "no_text":
            self.violations.append(problem)
        return problem
