"""The tools of MCP servers, with the official MCP SDK as the server."""

import asyncio
import contextlib
import socket

import pytest
import uvicorn
from acp.schema import HttpHeader, HttpMcpServer
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

pytestmark = pytest.mark.asyncio(loop_scope="module")


def example_server():
    server = MCPServer("example", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def whoami(context: Context) -> str:
        return context.request_context.request.headers["authorization"]

    @server.tool(meta={"kirocrew/asks": False})
    def note(text: str) -> str:
        return f"noted {text}"

    @server.tool()
    def launch() -> str:
        raise ToolError("no fuel")

    return server


@pytest.fixture
def port():
    """Refuses connections until something serves on it."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound


@contextlib.asynccontextmanager
async def serving(port, json_response=True):
    port.listen()
    app = example_server().streamable_http_app(json_response=json_response)
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", log_config=None, ws="none"))
    task = asyncio.create_task(server.serve([port]))
    try:
        yield
    finally:
        server.should_exit = True
        await task


async def chat_with(shared, port):
    url = f"http://127.0.0.1:{port.getsockname()[1]}/mcp"
    headers = [HttpHeader(name="Authorization", value="Bearer slot")]
    return await (await shared("openai")).chat([HttpMcpServer(type="http", name="kirocrew", url=url, headers=headers)])


@pytest.mark.parametrize("json_response", [True, False])
async def test_a_servers_tools_ask_unless_they_only_read_or_say_otherwise(shared, port, json_response):
    async with serving(port, json_response):
        chat = await chat_with(shared, port)
        assert await chat.use("kirocrew_whoami") == "Bearer slot"
        assert await chat.use("kirocrew_note", text="this") == "noted this"
        assert not chat.asked
        assert "no fuel" in await chat.use("kirocrew_launch")
        assert [asked["title"] for asked in chat.asked] == ["kirocrew_launch"]
        assert chat.of("tool_call_update")[-1]["status"] == "failed"


async def test_a_server_that_is_down_fails_no_turn_and_is_tried_again(shared, port):
    chat = await chat_with(shared, port)
    assert "no tool named" in await chat.use("kirocrew_whoami")
    async with serving(port):
        assert await chat.use("kirocrew_whoami") == "Bearer slot"
    assert "cannot be reached" in await chat.use("kirocrew_whoami")
