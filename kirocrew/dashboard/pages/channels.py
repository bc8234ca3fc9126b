"""Settings for Slack and Discord, and the dialog that links a chat to a thread."""

import contextlib

from aiohttp import web

from kirocrew.channels import manage
from kirocrew.channels.catalog import PLATFORMS
from kirocrew.channels.platform import Place
from kirocrew.channels.slack.manifest import CREATE_URL
from kirocrew.channels.threads import Thread
from kirocrew.dashboard.pages.shell import fragment, render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError

_TITLES = {name: entry.title for name, entry in PLATFORMS.items()}


@route("GET", "/settings/channels", OWNER)
async def channels_page(call: Call) -> web.Response:
    """Each platform's state, its set-up and its allowlist."""
    channels = [manage.status(call.gateway, name) for name in PLATFORMS]
    return await render(call, "settings/channels.html", channels=channels, titles=_TITLES, slack_app_url=CREATE_URL)


@route("GET", "/fragments/thread/{slot}", OWNER)
async def thread_choices(call: Call) -> web.Response:
    """Where the chat can be linked to or, if it is linked, the way to unlink it."""
    thread = Thread.of_session(call.slot.session)
    places: dict[str, list[Place]] = {}
    for name in () if thread else PLATFORMS:
        with contextlib.suppress(ApiError):  # It is not connected, and the dialog leads to its settings.
            places[name] = await manage.places(call.gateway, name)
    return await fragment(call, "chat/thread.html", key=call.slot.name, thread=thread, places=places, titles=_TITLES)
