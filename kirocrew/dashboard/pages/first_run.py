"""The page that the dashboard opens on while nothing is configured."""

from aiohttp import web

from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.routes.first_run import offers
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.first_run import choice
from kirocrew.gateway import Gateway


def needed(gateway: Gateway) -> bool:
    return choice.needed(gateway.settings)


@route("GET", "/setup", OWNER)
async def setup_page(call: Call) -> web.Response:
    """Choose what answers, and try it."""
    resume = call.gateway.settings.dashboard.resume_interrupted_turns
    return await render(call, "first_run/page.html", offers=offers(call.gateway), resume=resume)
