"""The page of notifications."""

from aiohttp import web
from msgspec import Struct

from kirocrew.chat import notifications
from kirocrew.chat.endings import Ending
from kirocrew.dashboard.pages.shell import fragment, render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route

_KNOWN = {"endings": frozenset(Ending), "private_title": notifications.PRIVATE_TITLE}


class Which(Struct):
    ts: str


@route("GET", "/notifications", OWNER)
async def notifications_page(call: Call) -> web.Response:
    """The newest notifications."""
    feed_n, feed = call.gateway.feed.n, await call.gateway.store.read(notifications.listed, None)
    return await render(call, "notifications/page.html", feed=feed, feed_n=feed_n, **_KNOWN)


@route("GET", "/fragments/notification", OWNER)
async def one_notification(call: Call, query: Which) -> web.Response:
    """One of them in the browser's language, for the browser to announce."""
    feed = [each for each in await call.gateway.store.read(notifications.listed, None) if each.ts == query.ts]
    return await fragment(call, "notifications/list.html", feed=feed, **_KNOWN)
