"""What the loop asks of a model and gets back, whichever provider serves it."""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import msgspec

from kirocrew.agents import acp
from kirocrew.agents.builtin.history import Call, Message, Usage
from kirocrew.agents.builtin.tools.tool import Tool


class Question(NamedTuple):
    system: str
    messages: list[Message]
    tools: list[Tool]


@dataclass
class PartialCall:
    index: int
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def whole(self) -> Call:
        try:
            arguments = msgspec.json.decode("".join(self.arguments) or "{}", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            arguments = None
        return Call(self.id or f"call_{uuid.uuid4().hex}", self.name, arguments)


class Reply:
    """Filled in as the stream arrives, so that what came before a failure is not lost."""

    def __init__(self, stream: Callable[[type[acp.TextChunk], str], None]) -> None:
        self._stream = stream
        self._chunks: list[str] = []
        self.reasoning = ""
        self.thinking: list[dict[str, str]] = []
        self.partial_calls: list[PartialCall] = []
        self.calls: list[Call] = []
        self.usage = Usage()
        self.stop_reason = ""

    @property
    def text(self) -> str:
        return "".join(self._chunks)

    def say(self, text: str | None) -> None:
        if text:
            self._chunks.append(text)
            self._stream(acp.TextChunk, text)

    def think(self, text: str | None) -> None:
        if text:
            self._stream(acp.ThoughtChunk, text)

    def call_at(self, index: int) -> PartialCall | None:
        return next((call for call in reversed(self.partial_calls) if call.index == index), None)

    def finish(self) -> None:
        """The calls of a reply that was cut short are never run: their arguments may be cut too."""
        if self.stop_reason == "end_turn":
            self.calls = [call.whole() for call in self.partial_calls]


class Model(Protocol):
    async def answer(self, question: Question, reply: Reply) -> None:
        """Makes one request, with no retry. Raises `Failure`."""
