"""A model server on loopback that speaks OpenAI's, Anthropic's and Google's formats, and chooses its reply by content.

    async with MockModel() as model:  # OpenAI clients take model.url + "/v1", Anthropic clients model.url
        model.on("list the files", "Looking.", Call("shell", {"command": "ls"}))
        model.on(tool_result("notes.txt"), "There is one.")
        model.on("hello", Fail("throttled", retry_after=7), times=1)

Run as a program, it prints its port and gives the default reply to everything.
"""

import asyncio
import json
import socket
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import msgspec
from aiohttp import web

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from support.model_formats import Chat, Gemini, Messages, Responses
from support.model_steps import Call, Drop, Fail, Finish, Thought, Unfinished, Wait

__all__ = ["Call", "Drop", "Fail", "Finish", "MockModel", "Thought", "Unfinished", "Wait", "tool_result", "turn"]

DEFAULT_CHUNKS = [f"word{number} " for number in range(20)]
DEFAULT_REPLY = "".join(DEFAULT_CHUNKS)


class Request:
    """One recorded request, read the same way whatever its format."""

    def __init__(self, wire, path, headers, raw):
        self.wire = wire
        self.path = path
        self.headers = headers
        self.text = raw.decode()
        self.body = msgspec.json.decode(raw)

    @cached_property
    def messages(self):
        """Pairs of role and text. A tool's result has the role `tool`."""
        return list(self.wire.inputs(self.body))

    @property
    def prompt(self):
        """The last user message."""
        return next((text for role, text in reversed(self.messages) if role == "user"), "")

    @property
    def results(self):
        """The tool results that the model has not answered yet."""
        answered = max((at for at, (role, _) in enumerate(self.messages) if role == "assistant"), default=0)
        return [text for role, text in self.messages[answered:] if role == "tool"]

    @property
    def tools(self):
        return [tool.get("function", tool).get("name") for tool in self.body.get("tools") or []]

    def says(self, text):
        """Whether the last user message holds the text, and no tool result has come since."""
        roles = [role for role, _ in self.messages if role in ("user", "tool")]
        return roles[-1:] == ["user"] and text in self.prompt


def turn(text=""):
    """Like a plain substring, but never matches an agent's side request (a title, say), which offers no tools."""
    return lambda request: bool(request.tools) and request.says(text)


def tool_result(text=""):
    return lambda request: any(text in result for result in request.results)


@dataclass
class Rule:
    matches: Callable
    steps: tuple
    times: int | None


class MockModel:
    def __init__(self, record=True):
        self.requests = []
        self.models = ["mock"]
        self._record = record
        self._rules = []

    def on(self, when, *steps, times=None):
        """`when` is a predicate of a Request, or a substring for `Request.says`. The first rule that matches wins."""
        if isinstance(when, str):
            calls = any(isinstance(step, Call) for step in steps)
            when = turn(when) if calls else partial(Request.says, text=when)
        self._rules.append(Rule(when, steps, times))

    def reset(self):
        self.requests.clear()
        self._rules.clear()

    async def __aenter__(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_post("/v1/chat/completions", partial(self._reply, Chat))
        app.router.add_post("/v1/messages", partial(self._reply, Messages))
        app.router.add_post("/v1/responses", partial(self._reply, Responses))
        app.router.add_post("/v1beta/models/{call:.+enerateContent}", partial(self._reply, Gemini))
        app.router.add_post("/v1/messages/count_tokens", self._count_tokens)
        app.router.add_get("/v1/models", self._list_models)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()  # aiohttp sets TCP_NODELAY on each connection.
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    async def _list_models(self, _):
        models = [{"id": name, "object": "model", "type": "model", "display_name": name} for name in self.models]
        return web.json_response({"object": "list", "data": models, "has_more": False})

    async def _count_tokens(self, http):
        return web.json_response({"input_tokens": len(await http.read()) // 4})

    def _steps_for(self, request):
        for rule in self._rules:
            if rule.times != 0 and rule.matches(request):
                rule.times = rule.times and rule.times - 1
                return rule.steps
        return DEFAULT_CHUNKS

    async def _reply(self, wire, http):
        request = Request(wire, http.path, http.headers, await http.read())
        if self._record:
            self.requests.append(request)
        reply = wire(request.body.get("model"))
        streamed = request.body.get("stream") or "streamGenerate" in http.path
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        events, finish, begun = [reply.start()], Finish(), False

        async def flush():
            if streamed and begun:
                await stream.prepare(http)
                await stream.write("".join(events).encode())
                events.clear()

        for step in self._steps_for(request):
            match step:
                case Wait():
                    await flush()
                    await _wait(step)
                case Fail() if streamed and begun:
                    events.append(reply.failure_event(step))
                    break
                case Fail():
                    status, body = reply.failure(step)
                    headers = {} if step.retry_after is None else {"Retry-After": str(step.retry_after)}
                    return web.json_response(body, status=status, headers=headers)
                case Unfinished() if streamed:
                    break
                case Drop() | Unfinished():
                    await flush()
                    _reset(http.transport)
                    return stream
                case Finish():
                    finish = step
                case _:
                    events.append(reply.add(step))
                    begun = True
        else:
            events.append(reply.end(finish))
        if not streamed:
            return web.json_response(text=json.dumps(reply.whole(finish)))
        await stream.prepare(http)
        await stream.write_eof("".join(events).encode())
        return stream


async def _wait(step):
    step.reached.set()
    try:
        await step.release.wait()
    except asyncio.CancelledError:
        step.abandoned.set()
        raise


def _reset(transport):
    transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()


async def main():
    async with MockModel(record=False) as model:
        print(model.port, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
