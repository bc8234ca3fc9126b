"""An agent on the official ACP SDK that plays the scripts a test leaves in `$SCRIPTED_DIR` (see `script.py`).

Each prompt takes the first script that matches it; with none, the agent says "ok". A script's steps are the `step_*`
methods of `Turn`. All that happens is appended to `log.jsonl`. A file named `broken` makes the agent exit at start,
one named `hold-start` holds up `initialize`, one named `crash-on-load` makes it exit in `session/load`,
`SCRIPTED_LOAD=0` turns `session/load` off, and `SCRIPTED_NAME` is the name that it gives itself.
"""

import asyncio
import gc
import json
import os
import sys
import time
import uuid
from pathlib import Path

import pydantic

# Hundreds of tests start this agent. Building only the SDK's models that it uses nearly halves its start-up.
gc.disable()
pydantic.BaseModel.model_config["defer_build"] = True

import acp  # noqa: E402
from acp import schema  # noqa: E402
from agent_forks import detached_sleeper  # noqa: E402

gc.freeze()
gc.enable()

FOLDER = spawn = leave = None  # Set by `run`.
POLL_SECONDS = 0.01
PERMISSION_KINDS = ("allow_once", "allow_always", "reject_once")


def append(path, entry):
    with path.open("ab", buffering=0) as file:
        file.write(json.dumps(entry).encode() + b"\n")


def log(event, **fields):
    append(FOLDER / "log.jsonl", {"event": event, **fields})


def take_steps(prompt):
    for path in sorted((FOLDER / "scripts").glob("*.json")):
        try:
            script = json.loads(path.read_text())
            if (script.get("match") or "") not in prompt:
                continue
            if not script.get("keep"):
                path.unlink()
        except FileNotFoundError:
            continue  # Another agent's process took it first.
        return script["steps"]
    return [{"say": "ok"}]


def on_the_wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def text_block(text):
    return schema.TextContentBlock(type="text", text=text)


def chunk(kind, text):
    model = {
        "user_message_chunk": schema.UserMessageChunk,
        "agent_message_chunk": schema.AgentMessageChunk,
        "agent_thought_chunk": schema.AgentThoughtChunk,
    }[kind]
    return model(session_update=kind, content=text_block(text))


def file_change(path, new, old=None):
    return schema.FileEditToolCallContent(type="diff", path=path, old_text=old, new_text=new)


def history_of(session_id):
    return FOLDER / "sessions" / f"{session_id}.jsonl"


class Ended(Exception):
    """Ends a turn early, with a stop reason."""


class Turn:
    def __init__(self, agent, session_id):
        self.client = agent.client
        self.stdout = agent.stdout
        self.mcp_servers = agent.mcp_servers[session_id]
        self.session_id = session_id
        self.cancelled = False
        self.usage = None

    async def play(self, steps):
        try:
            for step in steps:
                self.end_if_cancelled()
                # A tool call can name a gate too, so it is looked for first.
                name = "tool" if "tool" in step else next(key for key in step if hasattr(self, f"step_{key}"))
                options = {key: value for key, value in step.items() if key != name}
                await getattr(self, f"step_{name}")(step[name], **options)
        except Ended as ended:
            return ended.args[0]
        return "end_turn"

    def end_if_cancelled(self):
        if self.cancelled:
            raise Ended("cancelled")

    async def send(self, update):
        await self.client.session_update(self.session_id, update)

    async def step_say(self, text, times=1, every=0):
        append(history_of(self.session_id), ["agent_message_chunk", text])
        for _ in range(times):
            self.end_if_cancelled()
            await self.send(chunk("agent_message_chunk", text))
            await asyncio.sleep(every)

    async def step_think(self, text):
        await self.send(chunk("agent_thought_chunk", text))

    async def step_wait(self, gate):
        """Wait until the test opens the gate, or cancels."""
        while not (FOLDER / "gates" / gate).exists():
            self.end_if_cancelled()
            await asyncio.sleep(POLL_SECONDS)

    async def step_hang(self, _):
        """Never answer, not even a cancel."""
        await asyncio.Future()

    async def step_tool(
        self, title, id=None, kind="other", input=None, locations=(), ask=False, output=None, diff=None, wait=None
    ):
        call_id = id or f"call-{uuid.uuid4().hex[:8]}"
        places = [schema.ToolCallLocation(**({"path": p} if isinstance(p, str) else p)) for p in locations]
        call = {"tool_call_id": call_id, "title": title, "kind": kind, "raw_input": input, "locations": places}
        changes = [file_change(**diff)] if diff else []
        await self.send(schema.ToolCallStart(session_update="tool_call", status="pending", **call))
        if ask and not await self.allowed(schema.ToolCallUpdate(content=changes or None, **call)):
            await self.progress(call_id, "failed")
            return
        await self.progress(call_id, "in_progress")
        if wait:
            await self.step_wait(wait)
        outputs = [] if output is None else [schema.ContentToolCallContent(type="content", content=text_block(output))]
        await self.progress(call_id, "completed", content=changes + outputs or None)

    async def progress(self, call_id, status, **fields):
        await self.send(
            schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=call_id, status=status, **fields)
        )

    async def allowed(self, call):
        # An option's id differs from its kind, so a client that confuses the two fails.
        kinds = {f"option-{number}": kind for number, kind in enumerate(PERMISSION_KINDS)}
        options = [
            schema.PermissionOption(option_id=option_id, kind=kind, name=kind.replace("_", " ").capitalize())
            for option_id, kind in kinds.items()
        ]
        answer = (await self.client.request_permission(self.session_id, call, options)).outcome
        outcome = kinds[answer.option_id] if answer.outcome == "selected" else "cancelled"
        log("permission", outcome=outcome)
        if outcome == "cancelled":
            raise Ended("cancelled")
        return outcome.startswith("allow")

    async def step_spawn(self, _):
        """Start a detached child that sleeps."""
        log("child", pid=spawn())

    async def step_usage(self, usage):
        """Report the context's fill and the session's cost now, and the turn's tokens with its result."""
        cost = schema.Cost(amount=usage["cost"], currency="USD") if "cost" in usage else None
        await self.send(
            schema.UsageUpdate(session_update="usage_update", used=usage["used"], size=usage["size"], cost=cost)
        )
        if "input" in usage or "output" in usage:
            read, written = usage.get("input", 0), usage.get("output", 0)
            self.usage = schema.Usage(total_tokens=read + written, input_tokens=read, output_tokens=written)

    async def step_fail(self, error):
        raise acp.RequestError(error.get("code", -32603), error["message"], error.get("data"))

    async def step_stop(self, reason):
        raise Ended(reason)

    async def step_exit(self, status):
        while self.stdout.transport.get_write_buffer_size():
            await asyncio.sleep(POLL_SECONDS)
        leave(status)

    async def step_raw(self, text, times=1):
        """Write to stdout, adding nothing: no newline either. The text U+DCFF stands for the byte 0xFF."""
        self.stdout.write(text.encode(errors="surrogateescape") * times)
        await self.stdout.drain()

    async def step_update(self, update):
        """Send a `session/update` past the SDK's checks."""
        params = {"sessionId": self.session_id, "update": update}
        await self.step_raw(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}) + "\n")

    async def step_mcp(self, tool, arguments=None):
        """Call a tool of the session's first MCP server."""
        import httpx2
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        server = self.mcp_servers[0]
        headers = {header.name: header.value for header in server.headers}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False) as http,
            Client(streamable_http_client(server.url, http_client=http)) as client,
        ):
            result = await client.call_tool(tool, arguments or {})
        log("mcp", result=on_the_wire(result))


class ScriptedAgent:
    def __init__(self, stdout):
        self.stdout = stdout
        self.can_load = os.environ.get("SCRIPTED_LOAD") != "0"
        self.mcp_servers = {}
        self.turns = {}

    def on_connect(self, client):
        self.client = client

    async def initialize(self, protocol_version, **_):
        while (FOLDER / "hold-start").exists():
            await asyncio.sleep(POLL_SECONDS)
        return schema.InitializeResponse(
            protocol_version=1,
            agent_info=schema.Implementation(name=os.environ.get("SCRIPTED_NAME", "scripted"), version="1"),
            agent_capabilities=schema.AgentCapabilities(
                load_session=self.can_load,
                prompt_capabilities=schema.PromptCapabilities(image=True),
                mcp_capabilities=schema.McpCapabilities(http=True),
            ),
        )

    def open_session(self, event, session_id, cwd, mcp_servers):
        servers = self.mcp_servers[session_id] = mcp_servers or []
        log(event, session=session_id, cwd=cwd, mcp=[on_the_wire(server) for server in servers])

    async def new_session(self, cwd, mcp_servers=None, **_):
        session_id = str(uuid.uuid4())
        history_of(session_id).touch()
        self.open_session("new", session_id, cwd, mcp_servers)
        return schema.NewSessionResponse(session_id=session_id)

    async def load_session(self, cwd, session_id, mcp_servers=None, **_):
        if not self.can_load:
            raise acp.RequestError.method_not_found("session/load")
        if (FOLDER / "crash-on-load").exists():
            leave(1)
        if not history_of(session_id).exists():
            raise acp.RequestError.session_not_found(session_id)
        self.open_session("load", session_id, cwd, mcp_servers)
        for line in history_of(session_id).read_text().splitlines():
            await self.client.session_update(session_id, chunk(*json.loads(line)))
        return schema.LoadSessionResponse()

    async def set_session_mode(self, session_id, mode_id, **_):
        log("mode", session=session_id, mode=mode_id)

    async def prompt(self, session_id, prompt, **_):
        if session_id not in self.mcp_servers:
            raise acp.RequestError.session_not_found(session_id)
        text = "\n\n".join(block.text for block in prompt if block.type == "text")
        turn = self.turns[session_id] = Turn(self, session_id)
        steps = take_steps(text)
        append(history_of(session_id), ["user_message_chunk", text])
        log("prompt", session=session_id, text=text, blocks=[block.type for block in prompt], time=time.time())
        result = on_the_wire(schema.PromptResponse(stop_reason=await turn.play(steps)))
        # Real agents report a turn's tokens here, where the SDK's model has no field for them.
        return result | {"usage": on_the_wire(turn.usage)} if turn.usage else result

    async def cancel(self, session_id, **_):
        log("cancel")
        if turn := self.turns.get(session_id):
            turn.cancelled = True


async def main(pid):
    (FOLDER / "sessions").mkdir(exist_ok=True)
    log("start", pid=pid, env=dict(os.environ))
    if (FOLDER / "broken").exists():
        print("The scripted agent is broken.", file=sys.stderr, flush=True)
        leave(1)
    stdin, stdout = await acp.stdio_streams(limit=acp.core.DEFAULT_STDIO_BUFFER_LIMIT_BYTES)
    await acp.run_agent(ScriptedAgent(stdout), stdout, stdin)


def run(pid, spawn_child, exit_process):
    """The arguments are those of the process that the gateway started, which under `agent_forks` is not this one."""
    global FOLDER, spawn, leave
    FOLDER, spawn, leave = Path(os.environ["SCRIPTED_DIR"]), spawn_child, exit_process
    asyncio.run(main(pid))
    leave(0)


if __name__ == "__main__":
    run(os.getpid(), detached_sleeper, os._exit)
