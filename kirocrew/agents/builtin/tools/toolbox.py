"""The tools of one session, and the one way in which any of them is run: announced, approved, bounded."""

import asyncio

import msgspec

from kirocrew.agents import acp
from kirocrew.agents.builtin.client import Client, new_call_id, output
from kirocrew.agents.builtin.history import INTERRUPTED_CALL, Call, Result
from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.agents.builtin.launch import Launch
from kirocrew.agents.builtin.tools.commands import Search, Shell
from kirocrew.agents.builtin.tools.files import Edit, Read, Write
from kirocrew.agents.builtin.tools.tool import Arguments, Plan, Tool
from kirocrew.agents.builtin.tools.workspace import ToolError, Workspace
from kirocrew.text import clip_middle

MAX_OUTPUT_CHARACTERS = 30_000
KINDS: dict[type[Arguments], str] = {Read: "read", Search: "search", Write: "edit", Edit: "edit", Shell: "execute"}


class Toolbox:
    def __init__(self, client: Client, workspace: Workspace, servers: list[acp.McpServer], launch: Launch) -> None:
        self.workspace = workspace
        self._client = client
        self._key = launch.key
        self._limit = min(MAX_OUTPUT_CHARACTERS, launch.model.context_tokens)  # About a quarter of the context.
        self._unconnected = [server for server in servers if server.type == "http" and server.url]
        self._tools: dict[str, Tool] = {}
        self._add([arguments.tool(kind, workspace, self._limit) for arguments, kind in KINDS.items()])

    @property
    def offered(self) -> list[Tool]:
        return list(self._tools.values())

    def _add(self, tools: list[Tool]) -> None:
        self._tools |= {tool.name: tool for tool in tools}

    async def connect(self) -> None:
        """Adds the tools of the MCP servers. One that fails is tried again at the next prompt."""
        from kirocrew.agents.builtin.tools.mcp import tools_of

        for server in list(self._unconnected):
            if (tools := await tools_of(server)) is not None:
                self._unconnected.remove(server)
                self._add(tools)

    async def run(self, call: Call) -> Result:
        tool = self._tools.get(call.name)
        shown = acp.ToolCall(new_call_id(), call.name, tool.kind if tool else "other", "pending")
        shown.raw_input = call.arguments
        text, failed = INTERRUPTED_CALL, True
        try:
            tool, plan = self._announce(tool, call, shown)
            text, failed = await self._perform(tool, plan, shown), False
        except (ToolError, OSError, ValueError) as error:
            text = f"Error: {error}"
        finally:
            text = clip_middle(hide_key(text, self._key), self._limit) or "(no output)"
            result = Result(call.id, shown.title or "", text, failed)
            content = (shown.content or []) + output(text)
            self._client.update(acp.ToolCallUpdate(shown.tool_call_id, status=result.status, content=content))
        return result

    def _announce(self, tool: Tool | None, call: Call, shown: acp.ToolCall) -> tuple[Tool, Plan]:
        try:
            if tool is None:
                raise ToolError(f"There is no tool named {call.name}. There are: {', '.join(self._tools)}.")
            if call.arguments is None:
                raise ToolError("The arguments are not a JSON object.")
            plan = tool.plan(call.arguments)
            shown.title = plan.title
            shown.locations = [acp.Location(str(plan.path))] if plan.path else None
            shown.content = [plan.diff] if plan.diff else None
            return tool, plan
        finally:
            self._client.update(shown)

    async def _perform(self, tool: Tool, plan: Plan, shown: acp.ToolCall) -> str:
        if tool.asks and not await self._client.allows(acp.ToolFields(*msgspec.structs.astuple(shown))):
            raise ToolError("The user declined this call, and it was not run.")
        self._client.update(acp.ToolCallUpdate(shown.tool_call_id, status="in_progress"))
        try:
            async with asyncio.timeout(plan.seconds):
                return await plan.run()
        except TimeoutError:
            raise ToolError(f"Stopped at the time limit of {plan.seconds:g} seconds.") from None
