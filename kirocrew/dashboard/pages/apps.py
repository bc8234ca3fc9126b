"""The apps in Settings."""

from aiohttp import web

from kirocrew.apps import grants, registry
from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.routes.apps import view
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route


@route("GET", "/settings/apps", OWNER)
async def apps_page(call: Call) -> web.Response:
    """Each app's permissions and last use."""
    views = [view(call.gateway, app) for app in registry.listed(call.db)]
    return await render(call, "apps/page.html", apps=[(app, grants.of(app.permissions, app.crons)) for app in views])
