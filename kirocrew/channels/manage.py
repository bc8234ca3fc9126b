"""What the owner does with a platform: see its state, add it, remove it, and start a thread on it."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Mapping

from msgspec import Struct

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.channels import catalog, inbox, links, outbox, pairing, threads
from kirocrew.channels.connection import Connection, State
from kirocrew.channels.failures import Misconfigured, Refused, Unreachable
from kirocrew.channels.hub import Hub
from kirocrew.channels.platform import REQUEST_SECONDS, Bot, Place, Platform
from kirocrew.channels.threads import Thread
from kirocrew.chat.model import Slot
from kirocrew.errors import N_, ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.store import Tx

NOT_RUNNING = N_("The gateway is not running. Start it with `kirocrew gateway`.")
UNREACHABLE = N_("The platform cannot be reached. Trying again; check the network if it lasts.")
SENDING_WAITS = N_("Messages are waiting to be sent. Trying again.")
NOBODY_PAIRED = N_("Nobody is paired yet, so every message is ignored.")


class ChannelStatus(Struct):
    """`detail` says what is wrong and what to do. `chats` names the linked ones."""

    platform: str
    enabled: bool
    state: State
    detail: str
    bot: Bot | None
    allowed_users: list[str]
    notify_user: str
    chats: list[str]


def status(gateway: Gateway, name: str) -> ChannelStatus:
    settings, connection = catalog.settings_of(gateway.settings, name), _connection(gateway, name)
    if connection is None:
        detail = NOT_RUNNING if settings.enabled else ""
    elif connection.state is State.RECONNECTING:
        detail = f"{UNREACHABLE}\n{connection.problem}"
    elif connection.sending_problem:
        detail = f"{SENDING_WAITS}\n{connection.sending_problem}"
    else:
        detail = connection.problem or ("" if settings.allowed_users else NOBODY_PAIRED)
    state, bot = (connection.state, connection.bot) if connection else (State.OFF, None)
    chats = [slot.name for slot in threads.linked(gateway.db, name).values()]
    return ChannelStatus(
        name, settings.enabled, state, detail, bot, settings.allowed_users, settings.notify_user, chats
    )


async def add(gateway: Gateway, caller: Caller, name: str, given: Mapping[str, str]) -> Bot:
    """Checks the tokens with the platform, and only then saves them and connects."""
    tokens = {token: given[token].strip() for token in catalog.PLATFORMS[name].tokens}
    for token, start in catalog.PLATFORMS[name].tokens.items():
        if not re.fullmatch(rf"{start}[\w.-]+", tokens[token], re.ASCII):
            shape = f"starts with {start}" if start else "is letters, digits, dots and dashes"
            raise ApiError(Code.CHANNEL_SETUP_FAILED, f"the {token.replace('_', ' ')} {shape}")
    api_url = catalog.settings_of(gateway.settings, name).api_url
    async with _asking(gateway, Code.CHANNEL_SETUP_FAILED):
        client = await catalog.load(name)
        async with client(tokens, api_url, gateway.clock).signed_in() as bot:
            pass
    for token, secret in catalog.secret_names(name).items():
        await asyncio.to_thread(gateway.home.save_secret, secret, tokens[token])
    await gateway.part(Hub).disconnect(name)
    await gateway.config.change({f"channels.{name}.enabled": True})
    await gateway.run(_added, caller, name)
    return bot


def _added(tx: Tx, caller: Caller, name: str) -> None:
    inbox.begin_progress(tx, name)
    audit.record(tx, "channel_added", caller, platform=name)


async def remove(gateway: Gateway, caller: Caller, name: str) -> None:
    """Forgets the tokens, the allowlist and what was still to be sent. The chats stay, unlinked."""
    await gateway.config.change({f"channels.{name}.{key}": None for key in ("enabled", "allowed_users", "notify_user")})
    for secret in catalog.secret_names(name).values():
        (gateway.home.secrets / secret).unlink(missing_ok=True)
    await asyncio.gather(*(gateway.run(links.unlink, caller, s.id) for s in threads.linked(gateway.db, name).values()))
    await gateway.run(_removed, caller, name)


def _removed(tx: Tx, caller: Caller, name: str) -> None:
    outbox.discard_platform(tx, name)
    inbox.forget_progress(tx, name)
    pairing.end(tx, name)
    audit.record(tx, "channel_removed", caller, platform=name)


async def places(gateway: Gateway, name: str) -> list[Place]:
    async with _asking(gateway, Code.CHANNEL_REFUSED):
        return await _signed_in(gateway, name).places()


async def link_to_new_thread(gateway: Gateway, caller: Caller, slot: Slot, name: str, place: str | None) -> Thread:
    links.check_linkable(slot)
    platform, settings = _signed_in(gateway, name), catalog.settings_of(gateway.settings, name)
    if not settings.allowed_users:
        raise ApiError(Code.CHANNEL_NOT_PAIRED)
    owner = catalog.notified_user(settings) or settings.allowed_users[0]
    async with _asking(gateway, Code.CHANNEL_REFUSED):
        thread = await platform.start_thread(place, owner, slot.title or slot.name)
    await gateway.run(links.link, caller, slot.id, thread)
    return thread


def _connection(gateway: Gateway, name: str) -> Connection | None:
    return gateway.part(Hub).connections.get(name)


def _signed_in(gateway: Gateway, name: str) -> Platform:
    connection = _connection(gateway, name)
    if connection is None or connection.platform is None:
        raise ApiError(Code.CHANNEL_NOT_CONNECTED, name)
    return connection.platform


@contextlib.asynccontextmanager
async def _asking(gateway: Gateway, refusal: Code) -> AsyncIterator[None]:
    """Turns a platform's failure into an answer for the owner, who is waiting."""
    try:
        async with gateway.clock.timeout(REQUEST_SECONDS):
            yield
    except (Misconfigured, Refused) as error:
        raise ApiError(refusal, str(error)) from error
    except (Unreachable, TimeoutError) as error:
        raise ApiError(Code.CHANNEL_UNREACHABLE, str(error)) from error
