"""The platforms, and what is known of each without importing its library."""

import asyncio
import shlex
import sys
from typing import TYPE_CHECKING, NamedTuple

from kirocrew import heap, tls
from kirocrew.channels.failures import Misconfigured
from kirocrew.log import log
from kirocrew.settings import ChannelSettings, Settings

if TYPE_CHECKING:
    from kirocrew.channels.platform import Platform


class Entry(NamedTuple):
    title: str
    module: str
    library: str
    tokens: dict[str, str]
    """Each token's name, and how it starts."""


PLATFORMS = {
    "slack": Entry(
        "Slack", "kirocrew.channels.slack.client", "slack-sdk", {"bot_token": "xoxb-", "app_token": "xapp-"}
    ),
    "discord": Entry("Discord", "kirocrew.channels.discord", "discord.py", {"bot_token": ""}),
}


def settings_of(settings: Settings, platform: str) -> ChannelSettings:
    found: ChannelSettings = getattr(settings.channels, platform)
    return found


def notified_user(channel: ChannelSettings) -> str | None:
    """Nobody, once that user is off the allowlist."""
    return channel.notify_user if channel.enabled and channel.notify_user in channel.allowed_users else None


def secret_names(platform: str) -> dict[str, str]:
    """By token, the name that it is saved under."""
    return {token: f"{platform}_{token}" for token in PLATFORMS[platform].tokens}


async def load(platform: str) -> type["Platform"]:
    """In a thread, since either library takes longer to import than the event loop may be held."""
    try:
        module = await asyncio.to_thread(heap.import_for_good, PLATFORMS[platform].module)
    except ImportError as error:
        install = shlex.join([sys.executable, "-m", "pip", "install", PLATFORMS[platform].library])
        advice = f"Run `{install}`, then restart the gateway."
        raise Misconfigured(f"The library for {PLATFORMS[platform].title} is not installed. {advice}") from error
    await asyncio.to_thread(tls.context)
    await asyncio.to_thread(log)  # A connection logs its state, and the first line imports a library.
    client: type[Platform] = getattr(module, PLATFORMS[platform].title)
    return client
