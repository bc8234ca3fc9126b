"""The tools of an MCP server, over streamable HTTP."""

import asyncio
import itertools
import re
import sys
from functools import partial
from typing import Any, TypeVar

import httpx2
import msgspec
from msgspec import Struct, field

from kirocrew import __version__
from kirocrew.agents import acp
from kirocrew.agents.builtin import web
from kirocrew.agents.builtin.tools.tool import Plan, Tool
from kirocrew.agents.builtin.tools.workspace import ToolError
from kirocrew.jsonrpc import MAX_LINE_BYTES, decode_message, encode_message

T = TypeVar("T")

PROTOCOL_VERSION = "2025-06-18"
CONNECT_SECONDS = 10
CALL_SECONDS = 600


class Initialized(Struct, rename="camel"):
    protocol_version: str


class Listed(Struct, rename="camel"):
    name: str
    input_schema: dict[str, Any]
    description: str | None = None
    annotations: dict[str, Any] | None = None
    meta: dict[str, Any] | None = field(default=None, name="_meta")

    @property
    def read_only(self) -> bool:
        return (self.annotations or {}).get("readOnlyHint") is True

    @property
    def asks(self) -> bool:
        return not self.read_only and (self.meta or {}).get("kirocrew/asks") is not False


class Page(Struct, rename="camel"):
    tools: list[Listed]
    next_cursor: str | None = None


class Outcome(Struct, rename="camel"):
    content: list[acp.Content] = []
    is_error: bool = False


async def tools_of(server: acp.McpServer) -> list[Tool] | None:
    """None if the server fails, which leaves the session without its tools and otherwise unharmed."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return await Connection(server).tools()
    except (ToolError, TimeoutError, httpx2.InvalidURL, ValueError) as error:
        print(f"The tools of MCP server {server.name} are unavailable: {error!r}", file=sys.stderr)
        return None


class Connection:
    def __init__(self, server: acp.McpServer) -> None:
        self._server = server
        self._ids = itertools.count(1)
        headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
        self._http = web.client_for(server.url, headers | {header.name: header.value for header in server.headers})

    async def tools(self) -> list[Tool]:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "capabilities": {},
            "clientInfo": acp.Implementation("kirocrew", __version__),
        }
        agreed = await self._request("initialize", hello, Initialized)
        self._http.headers["MCP-Protocol-Version"] = agreed.protocol_version
        await self._post(encode_message(method="notifications/initialized"))
        pages = [await self._request("tools/list", {}, Page)]
        while cursor := pages[-1].next_cursor:
            pages.append(await self._request("tools/list", {"cursor": cursor}, Page))
        return [self._tool(listed) for page in pages for listed in page.tools]

    def _tool(self, listed: Listed) -> Tool:
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", f"{self._server.name}_{listed.name}")[:64]  # What providers accept.

        def plan(arguments: dict[str, Any]) -> Plan:
            return Plan(name, partial(self._call, listed.name, arguments), seconds=CALL_SECONDS)

        kind = "read" if listed.read_only else "other"
        return Tool(name, listed.description or "", listed.input_schema, kind, plan, listed.asks)

    async def _call(self, name: str, arguments: dict[str, Any]) -> str:
        outcome = await self._request("tools/call", {"name": name, "arguments": arguments}, Outcome)
        text = "\n".join(f"[{block.type}]" if block.text is None else block.text for block in outcome.content)
        if outcome.is_error:
            raise ToolError(text)
        return text

    async def _request(self, method: str, params: object, kind: type[T]) -> T:
        answer = decode_message(await self._post(encode_message(id=next(self._ids), method=method, params=params)))
        if answer.error:
            raise ToolError(answer.error.message)
        return msgspec.json.decode(answer.result, type=kind)

    async def _post(self, message: bytes) -> bytes:
        try:
            async with self._http.stream("POST", self._server.url, content=message) as response:
                if not response.is_success:
                    raise ToolError(f"The server {self._server.name} answered HTTP {response.status_code}.")
                if session := response.headers.get("Mcp-Session-Id"):
                    self._http.headers["Mcp-Session-Id"] = session
                return await _answer_in(response)
        except httpx2.RequestError as error:
            raise ToolError(f"The server {self._server.name} cannot be reached ({type(error).__name__}).") from error


async def _answer_in(response: httpx2.Response) -> bytes:
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        async for event in httpx2.EventSource(response, MAX_LINE_BYTES):
            if event.data and decode_message(event.data).method is None:
                return event.data.encode()
        raise ToolError("The server's reply ended without an answer.")
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_LINE_BYTES:
            raise ToolError(f"The server's reply is larger than {MAX_LINE_BYTES // 2**20} MiB.")
    return bytes(body)
