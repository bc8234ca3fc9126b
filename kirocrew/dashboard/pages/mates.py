"""The pages of mates: the list, and one profile."""

from aiohttp import web

from kirocrew.agents import catalog
from kirocrew.chat import views
from kirocrew.crew import mates
from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route


@route("GET", "/mates", OWNER)
async def mates_page(call: Call) -> web.Response:
    """Every mate, with the state of its chat."""
    gateway, agent = call.gateway, call.gateway.default_agent
    crew = await gateway.store.read(
        lambda db: [(mates.profile(db, each), views.summary(db, agent, each.slot_id)) for each in mates.listed(db)]
    )
    return await render(call, "mates/list.html", crew=crew, agents=catalog.offered(gateway.settings))


@route("GET", "/mates/{name}", OWNER)
async def mate_page(call: Call) -> web.Response:
    """A mate's profile, to change or delete."""
    mate = mates.profile(call.db, mates.named(call.db, call.request.match_info["name"]))
    return await render(call, "mates/profile.html", mate=mate, agents=catalog.offered(call.gateway.settings))
