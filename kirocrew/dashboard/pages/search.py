"""The page of search results."""

from aiohttp import web

from kirocrew.dashboard.pages.shell import render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.search import results


@route("GET", "/search", OWNER)
async def search_page(call: Call, query: results.Query) -> web.Response:
    """The chats and rows that hold some words."""
    found = await results.search(call.gateway, call.caller, query)
    return await render(call, "search.html", q=query.q.strip(), found=found, max_length=results.MAX_QUERY)
