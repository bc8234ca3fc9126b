"""The page of notifications."""

from aiohttp import web

from kirocrew.chat import notifications
from kirocrew.chat.endings import Ending
from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.routes.call import Call
from kirocrew.dashboard.routes.table import OWNER, route


@route("GET", "/notifications", OWNER)
async def notifications_page(call: Call) -> web.Response:
    """The newest notifications."""
    feed, private = notifications.listed(call.db, None), notifications.PRIVATE_TITLE
    return await render(call, "notifications/page.html", feed=feed, endings=frozenset(Ending), private_title=private)
