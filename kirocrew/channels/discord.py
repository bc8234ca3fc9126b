"""Translates between Discord's API and gateway and the channels' own words."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from datetime import UTC, datetime
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from kirocrew import tls
from kirocrew.channels import platform
from kirocrew.channels.failures import Gone, Misconfigured, Refused, Unreachable
from kirocrew.channels.platform import Bot, Delivery, File, Heartbeat, Incoming, Place, Post, Press, Ready, Signal
from kirocrew.channels.splitting import Markup
from kirocrew.channels.threads import Thread

NAME = "discord"
INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    read_message_history=True,
    create_public_threads=True,
    send_messages_in_threads=True,
)
BAD_TOKEN = "Discord does not accept the bot token. Reset it on the application's Bot page."
MISSING_INTENT = "Turn on Message Content Intent on the application's Bot page, then add the token again."

_API_URL = Route.BASE
_MAX_THREAD_NAME = 100
_THREAD_EXISTS = 160004
_FATAL_CLOSES = {4004: BAD_TOKEN, 4014: MISSING_INTENT}
_STYLES = {"approved": discord.ButtonStyle.success, "rejected": discord.ButtonStyle.danger}


class _Client(discord.Client):
    """Hands events over in order, where the library would start a task for each."""

    def __init__(self, connector: aiohttp.BaseConnector) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(intents=INTENTS, connector=connector, max_messages=None, enable_debug_events=True)
        self.events: asyncio.Queue[tuple[str, Any]] = asyncio.Queue()

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        if event in ("connect", "disconnect", "socket_raw_receive", "message", "interaction"):
            self.events.put_nowait((event, args[0] if args else None))

    async def close(self) -> None:
        """The library calls this when its socket fails, but requests may be under way until `sign_out`."""

    async def sign_out(self) -> None:
        await super().close()


class Discord(platform.Platform):
    markup = Markup(2000, str, str, names_language=True)
    edit_seconds = 1.1  # A channel takes about five edits in five seconds.
    silence_seconds = 60  # It asks for a heartbeat about every 41.

    @contextlib.asynccontextmanager
    async def signed_in(self) -> AsyncIterator[Bot]:
        Route.BASE = self.api_url.rstrip("/") or _API_URL
        connector = aiohttp.TCPConnector(ssl=tls.context())
        self._client = client = _Client(connector)
        self._direct_channels: dict[str, int] = {}
        try:
            with _translating():
                await client.login(self.tokens["bot_token"])
                DiscordWebSocket.DEFAULT_GATEWAY = URL((await client.http.request(Route("GET", "/gateway")))["url"])
            flags = client.application_flags
            if not (flags.gateway_message_content or flags.gateway_message_content_limited):
                raise Misconfigured(MISSING_INTENT)
            assert client.user and client.application_id
            self._user = client.user.id
            invite = discord.utils.oauth_url(client.application_id, permissions=PERMISSIONS, scopes=["bot"])
            yield Bot(client.user.name, invite)
        finally:
            await connector.close()  # First, or a dead socket is waited on to say goodbye.
            await client.sign_out()

    async def listen(self, hear: Callable[[Signal], None]) -> None:
        connecting = asyncio.create_task(self._client.connect(reconnect=False))
        try:
            while True:
                event, subject = await self._client.events.get()
                if event == "disconnect":
                    break
                hear(await self._signal(event, subject))
        finally:
            while connecting.cancel():  # Python 3.11's wait_for, which the library uses, can swallow one.
                await asyncio.wait([connecting], timeout=0.1)
            await asyncio.gather(connecting, return_exceptions=True)
        socket = self._client.ws
        if socket and (problem := _FATAL_CLOSES.get(socket.socket.close_code or 0)):
            raise Misconfigured(problem)

    async def _signal(self, event: str, subject: Any) -> Signal:
        if event == "connect":
            return Ready()
        if event == "interaction" and subject.type is discord.InteractionType.component:

            async def acknowledge() -> None:
                with contextlib.suppress(Refused, Unreachable):  # It is too late to, but the press has counted.
                    callback = f"/interactions/{subject.id}/{subject.token}/callback"
                    await self._request(
                        "POST", callback, type=discord.InteractionResponseType.deferred_message_update.value
                    )

            action, _, approval_id = subject.data["custom_id"].partition(":")
            return Delivery(Press(str(subject.user.id), approval_id, action), acknowledge)
        if event == "message":
            with contextlib.suppress(Refused):
                if message := await self._incoming(subject):
                    return Delivery(message)
        return Heartbeat()

    async def _incoming(self, message: discord.Message, channel: Any = None) -> Incoming | None:
        if message.author.bot or message.is_system():
            return None
        channel, user = channel or message.channel, str(message.author.id)
        if isinstance(channel, discord.PartialMessageable):
            with _translating():
                channel = await self._client.fetch_channel(channel.id)
        if direct := isinstance(channel, discord.DMChannel):
            thread = Thread.direct(NAME, user)
        elif isinstance(channel, discord.Thread):
            thread = Thread.under(NAME, channel.parent_id, channel.id)
        else:
            thread = Thread.under(NAME, channel.id, message.id)  # A thread has the id of the message that it is under.
        # Typing the bot's name also offers the role of that name, which Discord made for it.
        guild = None if direct else self._client.get_guild(channel.guild.id)
        role = f"|&{guild.self_role.id}" if guild and guild.self_role else ""
        text, mentions = re.subn(f"<@(?:!?{self._user}{role})>", "", message.content)
        files = [File(each.filename, each.url) for each in message.attachments]
        at = message.created_at.timestamp()
        return Incoming(str(message.id), at, thread, user, text.strip(), direct, mentions > 0, files)

    async def missed(self, since: float, threads: Collection[Thread], users: Collection[str]) -> list[Incoming]:
        after = _snowflake(since)
        channels: list[Any] = []
        with _translating():
            async for guild in self._client.fetch_guilds(limit=None):
                channels += [*await guild.fetch_channels(), *await guild.active_threads()]
        active = {str(channel.id) for channel in channels}
        for root in {thread.root for thread in threads if thread.root} - active:  # Archived since, perhaps.
            with contextlib.suppress(Refused), _translating():
                channels.append(await self._client.fetch_channel(int(root)))
        channels = [each for each in channels if (getattr(each, "last_message_id", None) or 0) > after.id]
        for user in filter(str.isdecimal, users):
            with contextlib.suppress(Refused), _translating():
                channels.append(await self._client.create_dm(discord.Object(user)))
        found = []
        for channel in channels:
            with contextlib.suppress(Refused):
                found += [await self._incoming(each, channel) for each in await self._history(channel.id, after)]
        return [message for message in found if message]

    async def name_of(self, user: str) -> str:
        with _translating():
            return (await self._client.fetch_user(int(user))).display_name

    async def download(self, file: File) -> bytes:
        return await platform.fetch_file(file.url, {})

    async def places(self) -> list[Place]:
        return [
            Place(str(channel.id), f"#{channel.name} ({guild.name})")
            for guild in self._client.guilds
            for channel in guild.text_channels
            if guild.me and channel.permissions_for(guild.me) >= PERMISSIONS
        ]

    async def start_thread(self, place: str | None, user: str, title: str) -> Thread:
        if place is None:
            return Thread.direct(NAME, user)  # Direct messages have no threads.
        kind, name = discord.ChannelType.public_thread.value, title[:_MAX_THREAD_NAME]
        thread = await self._request("POST", "/channels/{channel_id}/threads", place, name=name, type=kind)
        with contextlib.suppress(Refused):  # Only its members are told of a thread.
            await self._request("PUT", f"/channels/{{channel_id}}/thread-members/{user}", thread["id"])
        return Thread.under(NAME, place, thread["id"])

    async def post(self, post: Post, key: str) -> str:
        async def send() -> str:
            channel, fields = await self._channel(post.thread), _fields(post) | {"nonce": key, "enforce_nonce": True}
            return str((await self._request("POST", "/channels/{channel_id}/messages", channel, **fields))["id"])

        try:
            return await send()
        except Gone:
            if post.thread.user:
                raise
        path = "/channels/{channel_id}/messages/{message_id}/threads"
        with contextlib.suppress(_AlreadyThere):
            await self._request("POST", path, post.thread.channel, post.thread.root, name=post.title[:_MAX_THREAD_NAME])
        return await send()

    async def edit(self, message_id: str, post: Post) -> None:
        path = "/channels/{channel_id}/messages/{message_id}"
        await self._request("PATCH", path, await self._channel(post.thread), message_id, **_fields(post))

    async def find(self, thread: Thread, key: str, text_digest: str, since: float) -> list[str]:
        """By its text: history has no nonces, and Discord itself remembers one only for minutes."""
        try:
            messages = await self._history(await self._channel(thread), _snowflake(since))
        except Gone:
            return []
        mine = (message for message in messages if message.author.id == self._user)
        return [str(message.id) for message in mine if platform.digest(message.content) == text_digest]

    async def _history(self, channel_id: int, after: discord.Object) -> list[discord.Message]:
        with _translating():
            channel = self._client.get_partial_messageable(channel_id)
            return [message async for message in channel.history(limit=None, after=after)]

    async def _channel(self, thread: Thread) -> int:
        if thread.user is None:
            return int(thread.root)
        if thread.user not in self._direct_channels:
            opened = await self._request("POST", "/users/@me/channels", recipient_id=thread.user)
            self._direct_channels[thread.user] = int(opened["id"])
        return self._direct_channels[thread.user]

    async def _request(
        self, method: str, path: str, channel: object = None, message: object = None, **body: Any
    ) -> Any:
        """With the library's rate limiting. Its own way to edit a message by id cannot suppress embeds."""
        with _translating():
            return await self._client.http.request(
                Route(method, path, channel_id=channel, message_id=message), json=body
            )


class _AlreadyThere(Refused):
    pass


def _fields(post: Post) -> dict[str, Any]:
    buttons = [
        {"type": 2, "style": _STYLES[action].value, "label": label, "custom_id": f"{action}:{post.approval_id}"}
        for action, label in platform.BUTTONS.items()
    ]
    return {
        "content": post.text,
        "components": [{"type": 1, "components": buttons}] if post.approval_id else [],
        "allowed_mentions": discord.AllowedMentions.none().to_dict(),
        "flags": discord.MessageFlags(suppress_embeds=True).value,
    }


def _snowflake(at: float) -> discord.Object:
    return discord.Object(discord.utils.time_snowflake(datetime.fromtimestamp(at, UTC)))


@contextlib.contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except discord.LoginFailure:
        raise Misconfigured(BAD_TOKEN) from None
    except discord.HTTPException as error:
        if error.status == 401:
            raise Misconfigured(BAD_TOKEN) from None
        if error.status >= 429:
            raise Unreachable(f"HTTP {error.status}") from None
        kind = Gone if error.status == 404 else _AlreadyThere if error.code == _THREAD_EXISTS else Refused
        raise kind(error.text or f"HTTP {error.status}") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(str(error) or "no answer in time") from None
