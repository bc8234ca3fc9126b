"""An error as a page, for a browser that asked for one."""

from aiohttp import web

from kirocrew.errors import ApiError
from kirocrew.gateway import Gateway


def error_page(gateway: Gateway, request: web.Request, error: ApiError) -> web.Response:
    return web.Response(text=str(error), status=error.code.status)
