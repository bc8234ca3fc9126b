"""The first screen."""

from aiohttp import web

from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.routes.call import Call
from kirocrew.dashboard.routes.table import OWNER, route


@route("GET", "/", OWNER)
async def home(call: Call) -> web.Response:
    """The first screen."""
    return await render(call, "home.html")
