"""The Settings page from which all chats are exported."""

from aiohttp import web

from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route


@route("GET", "/settings/data", OWNER)
async def data_page(call: Call) -> web.Response:
    """Export, and how to back up and import."""
    return await render(call, "settings/data.html", folder=str(call.gateway.home.path))
