"""What every page is made with: the layout's own data, and the static files."""

import asyncio
from typing import Annotated, Any

from aiohttp import hdrs, web
from msgspec import Meta, Struct

from kirocrew.chat import notifications
from kirocrew.dashboard.pages import assets, chat_list
from kirocrew.dashboard.pages.drawing import draw, page_headers
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError, Code


class Paging(Struct):
    page: Annotated[int, Meta(ge=1, le=10_000)] = 1


async def render(call: Call, template: str, /, **context: Any) -> web.Response:
    """A page that extends base.html. It hears every frame from now on, or from `feed_n` if that is given."""
    gateway = call.gateway
    layout = {
        "feed_n": gateway.feed.n,
        "now": gateway.clock.now(),
        "unread_count": notifications.unread(call.db, None),
        "chat_list": await gateway.store.read(chat_list.overview, gateway.default_agent),
    }
    return await fragment(call, template, **layout | context)


async def fragment(call: Call, template: str, /, **context: Any) -> web.Response:
    """A part of a page, without the layout."""
    response = web.Response(body=(await draw(call, template, **context)).encode(), headers=page_headers())
    response.enable_compression()
    return response


def redirect(path: str) -> web.Response:
    return web.Response(status=303, headers={hdrs.LOCATION: path})


@route("GET", "/fragments/sidebar", OWNER)
async def sidebar(call: Call) -> web.Response:
    """The sidebar's list of chats, as it is on the page at `path`."""
    return await render(call, "chat_list/sidebar.html", path=call.request.query.get("path", ""))


@route("GET", "/static/{version}/{file:.+}", OWNER)
async def static_file(call: Call) -> web.Response:
    """A script, style or image. Its address changes with its content, so a browser keeps it for good."""
    request = call.request
    asset = (await asyncio.to_thread(assets.by_path)).get(request.match_info["file"])
    if asset is None:
        raise ApiError(Code.NOT_FOUND)
    response = web.Response(body=asset.plain, content_type=asset.content_type, charset="utf-8")
    response.headers[hdrs.VARY] = hdrs.ACCEPT_ENCODING
    if request.match_info["version"] == assets.version():
        response.headers[hdrs.CACHE_CONTROL] = "private, max-age=31536000, immutable"
    if "gzip" in request.headers.get(hdrs.ACCEPT_ENCODING, ""):
        response.body = asset.gzipped
        response.headers[hdrs.CONTENT_ENCODING] = "gzip"
    return response
