"""Searching all chats."""

from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, route
from kirocrew.gateway import Gateway
from kirocrew.search import results
from kirocrew.search.index import Index


def attach(gateway: Gateway) -> None:
    gateway.services.append(gateway.part(Index).follow)


@route("GET", "/api/chat/search", APPS)
async def search_chats(call: Call, query: results.Query) -> results.Results:
    """The rows that hold every word, newest first. Private chats are left out, and an app searches only its own."""
    return await results.search(call.gateway, call.caller, query)
