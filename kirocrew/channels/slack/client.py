"""Translates between Slack's Web API and Socket Mode and the channels' own words."""

import asyncio
import contextlib
import functools
import json
import logging
from collections.abc import AsyncIterator, Callable, Collection
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from yarl import URL

from kirocrew import tls
from kirocrew.channels import platform
from kirocrew.channels.failures import Gone, Misconfigured, Refused, Unreachable
from kirocrew.channels.platform import Bot, Delivery, File, Heartbeat, Incoming, Place, Post, Press, Ready, Signal
from kirocrew.channels.slack import manifest, markup
from kirocrew.channels.threads import Thread

Json = dict[str, Any]

NAME = "slack"

_FILES = URL("https://files.slack.com")
_BAD_TOKEN = {"invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired"}
_BAD_TOKEN |= {"not_allowed_token_type"}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "rate_limited", "ratelimited"}
_PASSING |= {"org_login_required", "team_added_to_org"}  # The workspace is being moved into an organization.
_FROM_A_PERSON = (None, "file_share", "thread_broadcast", "me_message")
_QUIET = {"parse": "none", "link_names": False, "unfurl_links": False, "unfurl_media": False}
_STYLES = {"approved": "primary", "rejected": "danger"}


class _Socket(SocketModeClient):
    """Hands frames over in order, where the library would start a task for each."""

    def __init__(self, app_token: str, web: AsyncWebClient, url: str) -> None:
        # Its log lines hold the socket's address, which is a credential. The connection logs what matters.
        silent = logging.Logger(__name__, logging.CRITICAL)
        super().__init__(app_token, silent, web, auto_reconnect_enabled=False)
        self.wss_uri = url
        self.frames: asyncio.Queue[Json | None] = asyncio.Queue(1)
        """None follows the last."""
        self.on_close_listeners = self.on_error_listeners = [lambda _: self.frames.put(None)]

    async def enqueue_message(self, message: str) -> None:
        await self.frames.put(json.loads(message))


class Slack(platform.Platform):
    markup = markup.MARKUP
    edit_seconds = 1.3  # chat.update takes about 50 calls a minute.
    silence_seconds = 30

    @contextlib.asynccontextmanager
    async def signed_in(self) -> AsyncIterator[Bot]:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(platform.REQUEST_SECONDS)) as http:
            # No retry handlers: the default one sends again after a lost connection, and so posts twice.
            url = self.api_url or AsyncWebClient.BASE_URL
            self._web = AsyncWebClient(
                self.tokens["bot_token"], url, ssl=tls.context(), session=http, retry_handlers=[]
            )
            self._direct_channels: dict[str, str] = {}
            me = await self._call("auth.test")
            granted = me.headers.get("x-oauth-scopes")
            if granted and (lacking := set(manifest.SCOPES) - set(granted.replace(" ", "").split(","))):
                raise Misconfigured(f"The Slack app lacks {', '.join(sorted(lacking))}. Add them and reinstall it.")
            self._user = me["user_id"]
            self._socket_url = (await self._call("apps.connections.open", token=self.tokens["app_token"]))["url"]
            yield Bot(me["user"])

    async def listen(self, hear: Callable[[Signal], None]) -> None:
        socket = _Socket(self.tokens["app_token"], self._web, self._socket_url)
        try:
            await socket.connect()  # type: ignore[no-untyped-call]
            last_pong = None
            while await socket.is_connected():
                if last_pong != (last_pong := socket.last_ping_pong_time):
                    hear(Heartbeat())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        frame = await socket.frames.get()
                    if frame is None or frame.get("type") == "disconnect":
                        return
                    await self._pass_on(frame, socket, hear)
        finally:
            await socket.aiohttp_client_session.close()  # First, or a dead socket is waited on to say goodbye.
            await socket.close()  # type: ignore[no-untyped-call]

    async def _pass_on(self, frame: Json, socket: _Socket, hear: Callable[[Signal], None]) -> None:
        async def acknowledge() -> None:
            with contextlib.suppress(ConnectionError):  # Slack sends it again, and it is known by then.
                await socket.send_socket_mode_response({"envelope_id": frame["envelope_id"]})

        payload = frame.get("payload", {})
        event = payload.get("event", {})
        if frame.get("type") == "hello":
            hear(Ready())
        elif payload.get("type") == "block_actions":
            button = payload["actions"][0]
            hear(Delivery(Press(payload["user"]["id"], button.get("value", ""), button["action_id"]), acknowledge))
        elif event.get("type") in ("message", "app_mention") and (message := self._incoming(event["channel"], event)):
            hear(Delivery(message, acknowledge))
        elif "envelope_id" in frame:
            await acknowledge()

    def _incoming(self, channel: str, message: Json) -> Incoming | None:
        user, ts, text = message.get("user"), message["ts"], message.get("text", "")
        if not user or user == self._user or message.get("bot_id") or message.get("subtype") not in _FROM_A_PERSON:
            return None
        direct, root = channel.startswith("D"), message.get("thread_ts", ts)
        thread = Thread.direct(NAME, user) if direct and root == ts else Thread.under(NAME, channel, root)
        files = [File(each.get("name") or "file", each.get("url_private", "")) for each in message.get("files", ())]
        plain, mentions_bot = markup.to_plain(text, self._user), f"<@{self._user}" in text
        return Incoming(f"{channel}/{ts}", float(ts), thread, user, plain, direct, mentions_bot, files)

    async def missed(self, since: float, threads: Collection[Thread], users: Collection[str]) -> list[Incoming]:
        found: list[tuple[str, Json]] = []
        to_read = {thread for thread in threads if not thread.user}
        for channel in await self._conversations("public_channel,private_channel,im"):
            with contextlib.suppress(Refused):
                # Past `since` to the end of a page, for the older messages there whose threads have grown.
                async for page in self._pages("conversations.history", "messages", channel=channel["id"]):
                    for message in page:
                        found.append((channel["id"], message))
                        thread = Thread.under(NAME, channel["id"], message["ts"])
                        grown = float(message.get("latest_reply", 0)) > since
                        to_read.add(thread) if grown else to_read.discard(thread)
                    if page and float(page[-1]["ts"]) <= since:
                        break
        for thread in to_read:
            with contextlib.suppress(Refused):
                found += [(thread.channel, message) for message in await self._messages(thread, since)]
        return [each for pair in found if (each := self._incoming(*pair)) and each.at > since]

    async def name_of(self, user: str) -> str:
        found = (await self._call("users.info", user=user))["user"]
        return str(found.get("profile", {}).get("display_name") or found.get("real_name") or found["name"])

    async def download(self, file: File) -> bytes:
        url = URL(file.url)
        if not url.absolute or url.origin() != (URL(self.api_url) if self.api_url else _FILES).origin():
            raise Refused("it is kept outside Slack")  # The token goes to Slack alone.
        return await platform.fetch_file(file.url, {"Authorization": f"Bearer {self.tokens['bot_token']}"})

    async def places(self) -> list[Place]:
        channels = await self._conversations("public_channel,private_channel")
        return [Place(channel["id"], f"#{channel['name']}") for channel in channels]

    async def start_thread(self, place: str | None, user: str, title: str) -> Thread:
        channel = place or await self._channel(Thread.direct(NAME, user))
        root = await self._call("chat.postMessage", channel=channel, text=f"Chat: {markup.escape(title)}", **_QUIET)
        return Thread.under(NAME, root["channel"], root["ts"])

    async def post(self, post: Post, key: str) -> str:
        metadata = {"event_type": "kirocrew_post", "event_payload": {"key": key}}
        fields = await self._fields(post) | ({"thread_ts": post.thread.root} if post.thread.root else {})
        return str((await self._call("chat.postMessage", metadata=metadata, **fields))["ts"])

    async def edit(self, message_id: str, post: Post) -> None:
        await self._call("chat.update", ts=message_id, **await self._fields(post))

    async def find(self, thread: Thread, key: str, text_digest: str, since: float) -> list[str]:
        """By its key or, since Slack may drop metadata whose schema it has not been given, by its text."""

        def could_be(message: Json) -> bool:
            if its_key := message.get("metadata", {}).get("event_payload", {}).get("key"):
                return bool(its_key == key)
            return message.get("user") == self._user and platform.digest(message.get("text", "")) == text_digest

        return [message["ts"] for message in await self._messages(thread, since) if could_be(message)]

    async def _fields(self, post: Post) -> Json:
        blocks: list[Json] = []
        if post.approval_id:
            button = {"type": "button", "value": post.approval_id}
            buttons = [
                button | {"action_id": action, "style": _STYLES[action], "text": {"type": "plain_text", "text": label}}
                for action, label in platform.BUTTONS.items()
            ]
            section = {"type": "section", "text": {"type": "mrkdwn", "text": post.text, "verbatim": True}}
            blocks = [section, {"type": "actions", "elements": buttons}]
        return {"channel": await self._channel(post.thread), "text": post.text, "blocks": blocks, **_QUIET}

    async def _channel(self, thread: Thread) -> str:
        if thread.user is None:
            return thread.channel
        if thread.user not in self._direct_channels:
            opened = await self._call("conversations.open", users=thread.user)
            self._direct_channels[thread.user] = opened["channel"]["id"]
        return self._direct_channels[thread.user]

    async def _messages(self, thread: Thread, since: float) -> list[Json]:
        method, which = ("conversations.replies", {"ts": thread.root}) if thread.root else ("conversations.history", {})
        channel = await self._channel(thread)
        pages = self._pages(method, "messages", channel=channel, oldest=f"{since:.6f}", include_all_metadata=1, **which)
        return [message async for page in pages for message in page]

    async def _conversations(self, types: str) -> list[Json]:
        pages = self._pages("users.conversations", "channels", types=types, exclude_archived=1)
        return [channel async for page in pages for channel in page]

    async def _pages(self, method: str, listed: str, **fields: object) -> AsyncIterator[list[Json]]:
        while fields.get("cursor") != "":
            answer = await self._call(method, limit=200, **fields)
            yield answer[listed]
            fields["cursor"] = (answer["response_metadata"] or {}).get("next_cursor", "")

    async def _call(self, method: str, **fields: Any) -> AsyncSlackResponse:
        """Only the methods that write take JSON."""
        call = functools.partial(self._web.api_call, method)
        while True:
            try:
                return await (call(json=dict(fields)) if method.startswith("chat.") else call(params=dict(fields)))
            except SlackApiError as error:
                if getattr(error.response, "status_code", None) != 429:
                    raise _translated(error, "app" if "token" in fields else "bot") from None
                await self.clock.sleep(float(error.response.headers.get("Retry-After", 1)))
            except (aiohttp.ClientError, TimeoutError) as error:
                raise Unreachable(str(error) or "no answer in time") from None


def _translated(error: SlackApiError, token: str) -> Exception:
    data = getattr(error.response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    if code in _BAD_TOKEN or (code == "missing_scope" and token == "app"):
        return Misconfigured(f"Slack does not accept the {token} token ({code}). Copy it again from the app's page.")
    if not code:
        return Unreachable(f"HTTP {getattr(error.response, 'status_code', 'answer unreadable')}")
    return (Unreachable if code in _PASSING else Gone if code == "message_not_found" else Refused)(code)
