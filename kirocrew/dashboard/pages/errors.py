"""An error as a page, for a browser that asked for one."""

import secrets
from collections.abc import AsyncIterator

from aiohttp import web

from kirocrew.dashboard.pages.drawing import draw, page_headers
from kirocrew.dashboard.serving.call import Call
from kirocrew.errors import ApiError
from kirocrew.gateway import Gateway


def error_page(gateway: Gateway, request: web.Request, error: ApiError) -> web.Response:
    """It carries its own styles, since a browser that is signed out may fetch none."""
    nonce = secrets.token_urlsafe()

    async def body() -> AsyncIterator[bytes]:
        yield (await draw(Call(gateway, request), "error.html", error=error, nonce=nonce)).encode()

    return web.Response(body=body(), status=error.code.status, headers=page_headers(f"'nonce-{nonce}'"))
