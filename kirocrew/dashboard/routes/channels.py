"""Slack and Discord: their state, setting them up, and linking chats to their threads."""

from typing import Annotated

from msgspec import Meta, Struct, structs

from kirocrew.channels import links, manage, pairing
from kirocrew.channels.catalog import PLATFORMS
from kirocrew.channels.hub import Hub
from kirocrew.channels.platform import Bot, Place
from kirocrew.dashboard.chat_api import validators
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, Ok, route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway

Token = Annotated[str, Meta(max_length=500)]


class ChannelTokens(validators.Request):
    """`app_token` is Slack's app-level token."""

    bot_token: Token
    app_token: Token = ""


class ChannelPairing(Struct):
    """Whoever sends `message` to the bot directly, within `minutes`, is allowed from then on."""

    message: str
    minutes: int


class ChannelLink(validators.Request):
    """`place` is a channel's id. Without one, the thread is in the owner's direct messages."""

    platform: str
    place: Annotated[str, Meta(pattern=r"^[A-Za-z0-9]{0,30}$")] = ""


class ChannelLinked(Struct):
    linked: str


def attach(gateway: Gateway) -> None:
    gateway.part(Hub)


def _known(platform: str) -> str:
    if platform not in PLATFORMS:
        raise ApiError(Code.CHANNEL_NOT_FOUND)
    return platform


def _platform(call: Call) -> str:
    return _known(call.request.match_info["platform"])


@route("GET", "/api/channels", OWNER)
async def list_channels(call: Call) -> list[manage.ChannelStatus]:
    """Each platform's state and, when something is wrong, what to do about it."""
    return [manage.status(call.gateway, platform) for platform in PLATFORMS]


@route("PUT", "/api/channels/{platform}", OWNER)
async def add_channel(call: Call, body: ChannelTokens) -> Bot:
    """Checks the tokens with the platform, saves them and connects. No route gives them back."""
    return await manage.add(call.gateway, call.caller, _platform(call), structs.asdict(body))


@route("DELETE", "/api/channels/{platform}", OWNER)
async def remove_channel(call: Call) -> Ok:
    """Disconnects, unlinks the platform's chats, and forgets its tokens and its allowlist."""
    await manage.remove(call.gateway, call.caller, _platform(call))
    return Ok()


@route("POST", "/api/channels/{platform}/pairing", OWNER)
async def begin_pairing(call: Call) -> ChannelPairing:
    """A code that works once, in place of any earlier one."""
    return ChannelPairing(await call.run(pairing.begin, _platform(call)), pairing.MINUTES)


@route("GET", "/api/channels/{platform}/places", OWNER)
async def list_places(call: Call) -> list[Place]:
    """The channels in which the bot can start a thread."""
    return await manage.places(call.gateway, _platform(call))


@route("PUT", "/api/channels/links/{slot}", OWNER)
async def link_chat(call: Call, body: ChannelLink) -> ChannelLinked:
    """Links the chat to a new thread, which gets a recap. Held notes are dropped, and an app loses the chat."""
    platform, place = _known(body.platform), body.place or None
    thread = await manage.link_to_new_thread(call.gateway, call.caller, call.slot, platform, place)
    return ChannelLinked(thread.session)


@route("DELETE", "/api/channels/links/{slot}", OWNER)
async def unlink_chat(call: Call) -> Ok:
    """The chat goes on in the dashboard alone."""
    await call.run(links.unlink, call.slot.id)
    return Ok()
