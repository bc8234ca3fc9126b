"""Anthropic's messages."""

import itertools
import re
from typing import Any

import anthropic
import httpx2
import msgspec
from msgspec import Struct, field

from kirocrew.agents.builtin.history import Assistant, Message, Result, User
from kirocrew.agents.builtin.providers.model import PartialCall, Question, Reply
from kirocrew.agents.builtin.providers.streaming import StreamingModel
from kirocrew.settings import ModelSettings

STOP_REASONS = {"max_tokens": "max_tokens", "model_context_window_exceeded": "max_tokens", "refusal": "refusal"}


class Tokens(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class Opening(Struct):
    usage: Tokens = field(default_factory=Tokens)


class Delta(Struct):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    stop_reason: str | None = None


class Event(Struct):
    type: str
    index: int = 0
    message: Opening | None = None
    content_block: dict[str, Any] = {}
    delta: Delta | None = None
    usage: Tokens | None = None
    error: Any = None


decode_event = msgspec.json.Decoder(Event).decode


class Provider(StreamingModel):
    CONNECTION_ERROR = anthropic.APIConnectionError

    def __init__(self, settings: ModelSettings, key: str) -> None:
        super().__init__(settings, key)
        self._sdk = anthropic.AsyncAnthropic(
            api_key=self.key,
            base_url=self.url.removesuffix("/v1"),
            max_retries=0,
            http_client=self.http,
            open_telemetry=False,
        )

    def body(self, question: Question) -> dict[str, object]:
        # The results of one reply's calls belong in one message.
        runs = itertools.groupby(question.messages, lambda one: "assistant" if isinstance(one, Assistant) else "user")
        messages = [[block for message in run for block in _blocks(message)] for _, run in runs]
        messages[-1][-1]["cache_control"] = {"type": "ephemeral"}
        roles = itertools.cycle(("user", "assistant"))
        tools = [{"name": t.name, "description": t.description, "input_schema": t.schema} for t in question.tools]
        return {
            "model": self.name,
            "system": question.system,
            "messages": [{"role": next(roles), "content": content} for content in messages],
            "max_tokens": self.max_tokens,
            "stream": True,
        } | ({"tools": tools} if tools else {})

    async def post(self, body: bytes) -> httpx2.Response:
        try:
            stream = await self._sdk.post(
                "/v1/messages", cast_to=object, content=body, stream=True, stream_cls=anthropic.AsyncStream[object]
            )
        except anthropic.APIStatusError as error:
            raise self.explain.refused(error.status_code, error.body, error.response.headers) from error
        return stream.response

    def read(self, event: str, reply: Reply) -> None:
        decoded = decode_event(event)
        if decoded.type == "error":
            raise self.explain.failed_in_stream(decoded.error)
        if tokens := decoded.message.usage if decoded.message else decoded.usage:
            cached = (tokens.cache_creation_input_tokens or 0) + (tokens.cache_read_input_tokens or 0)
            reply.usage.input_tokens = max(reply.usage.input_tokens, (tokens.input_tokens or 0) + cached)
            reply.usage.output_tokens = tokens.output_tokens or reply.usage.output_tokens
        match decoded.content_block:
            case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
                reply.partial_calls.append(PartialCall(decoded.index, call_id, name))
            case {"type": "thinking"}:
                reply.thinking.append({"type": "thinking", "thinking": "", "signature": ""})
            case {"type": "redacted_thinking", "data": str(data)}:
                reply.thinking.append({"type": "redacted_thinking", "data": data})
        if delta := decoded.delta:
            reply.say(delta.text)
            reply.think(delta.thinking)
            if (delta.thinking or delta.signature) and reply.thinking:
                reply.thinking[-1]["thinking"] += delta.thinking
                reply.thinking[-1]["signature"] += delta.signature
            if call := reply.call_at(decoded.index):
                call.arguments.append(delta.partial_json)
            if delta.stop_reason:
                reply.stop_reason = STOP_REASONS.get(delta.stop_reason, "end_turn")


def _blocks(message: Message) -> list[dict[str, Any]]:
    text = [{"type": "text", "text": message.text}] if message.text.strip() else []
    match message:
        case User():
            sources = ({"type": "base64", "media_type": one.mime_type, "data": one.data} for one in message.images)
            return [*({"type": "image", "source": source} for source in sources), *text]
        case Assistant():
            calls = [
                {"type": "tool_use", "id": _id(call.id), "name": call.name, "input": call.arguments or {}}
                for call in message.calls
            ]
            return [*(message.thinking if calls else ()), *text, *calls]
        case Result():
            call_id = _id(message.call_id)
            return [{"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": message.failed}]


def _id(call_id: str) -> str:
    """The session may have begun with another provider, whose ids hold characters that this one refuses."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", call_id)
