"""The gateway's tools for agents, as MCP over HTTP."""

import functools

import msgspec
from aiohttp import web

from kirocrew import jsonrpc
from kirocrew.dashboard.chat_api import validators
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import AGENTS, route
from kirocrew.errors import ApiError, Code


@route("POST", "/api/mcp", AGENTS)
async def serve_tools(call: Call, body: bytes) -> web.Response:
    """One MCP message, from an agent with the token of its slot."""
    from kirocrew.tools import mcp

    try:
        message = jsonrpc.decode_message(msgspec.json.encode(validators.decode_body(body)))
    except msgspec.ValidationError as error:
        raise ApiError(Code.INVALID_FIELD, str(error)) from None
    if message.id is None or message.method is None:
        return web.Response(status=202)
    answer = await jsonrpc.answer(message, functools.partial(mcp.handle, call.gateway, call.caller))
    return web.Response(body=answer, content_type="application/json")
