"""The first screen, with a composer and what happened meanwhile, and the full lists of chats."""

from typing import Annotated, Literal

from aiohttp import web
from msgspec import Meta, Struct

from kirocrew.agents import catalog
from kirocrew.chat import views
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.pages import chat_list, first_run
from kirocrew.dashboard.pages.shell import redirect, render
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route


class Listing(Struct):
    show: Literal["open", "closed"] = "open"
    page: Annotated[int, Meta(ge=1, le=10**9)] = 1


class Quiet(Struct):
    days: Annotated[int, Meta(ge=0, le=36_500)] = 7


@route("GET", "/", OWNER)
async def home(call: Call) -> web.Response:
    """The first screen."""
    if first_run.needed(call.gateway):
        return redirect("/setup")
    settings = call.gateway.settings
    never_asks = settings.agent.dangerously_skip_permissions
    return await render(call, "home.html", offers=catalog.offers(settings), never_asks=never_asks)


@route("GET", "/fragments/meanwhile", OWNER)
async def meanwhile(call: Call) -> web.Response:
    """The first screen's list: what needs the owner, what is under way and what has finished."""
    return await render(call, "chat_list/meanwhile.html")


@route("GET", "/chats", OWNER)
async def all_chats(call: Call, query: Listing) -> web.Response:
    """The open or the closed chats, a page at a time."""
    gateway, n = call.gateway, call.gateway.feed.n
    which, skip = views.CLOSED if query.show == "closed" else views.LISTED, (query.page - 1) * chat_list.PER_PAGE
    found, more = await gateway.store.read(chat_list.page, gateway.default_agent, which, skip)
    return await render(call, "chat_list/all.html", chats=found, more=more, query=query, feed_n=n)


@route("GET", "/chats/cleanup", OWNER)
async def cleanup_preview(call: Call, query: Quiet) -> web.Response:
    """The chats that a cleanup would close."""
    gateway, n = call.gateway, call.gateway.feed.n
    request = chats.CleanupRequest(max_inactive_days=query.days)
    stale = await gateway.store.read(chats.stale_slots, call.caller, request, gateway.clock.now())
    which = f"id IN ({', '.join(map(str, stale))})"
    found, _ = await gateway.store.read(chat_list.page, gateway.default_agent, which, 0)
    return await render(call, "chat_list/cleanup.html", chats=found, total=len(stale), days=query.days, feed_n=n)
