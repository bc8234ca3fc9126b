"""The part of the Model Context Protocol that serves tools. It keeps no session: each request carries its token."""

from typing import Any

import msgspec
from msgspec import Struct

from kirocrew import __version__, jsonrpc
from kirocrew.callers import Caller
from kirocrew.dashboard.chat_api import validators
from kirocrew.errors import ApiError
from kirocrew.gateway import Gateway
from kirocrew.tools.table import all_tools

VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")


class Hello(Struct, rename="camel"):
    protocol_version: str = ""


class ToolCall(Struct):
    name: str
    arguments: dict[str, Any] | None = None


async def handle(gateway: Gateway, caller: Caller, method: str, params: msgspec.Raw) -> object:
    match method:
        case "initialize":
            wanted = jsonrpc.decode_params(params, Hello).protocol_version
            return {
                "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "kirocrew", "version": __version__},
            }
        case "ping":
            return {}
        case "tools/list":
            return {"tools": [tool.describe() for tool in all_tools().values()]}
        case "tools/call":
            return await _call(gateway, caller, jsonrpc.decode_params(params, ToolCall))
    raise jsonrpc.RpcError(jsonrpc.METHOD_NOT_FOUND, f"Method not found: {method}")


async def _call(gateway: Gateway, caller: Caller, call: ToolCall) -> dict[str, object]:
    tool = all_tools().get(call.name)
    if tool is None:
        raise jsonrpc.RpcError(jsonrpc.INVALID_PARAMS, f"Unknown tool: {call.name}")
    failed = False
    try:
        result = await tool.function(gateway, caller, validators.parse(tool.arguments, call.arguments or {}))
    except ApiError as error:  # A result, not a protocol error, so that the model reads it.
        failed, result = True, {"error": str(error), "code": error.code.code}
    text = result if isinstance(result, str) else msgspec.json.encode(result).decode()
    return {"content": [{"type": "text", "text": text}], "isError": failed}
