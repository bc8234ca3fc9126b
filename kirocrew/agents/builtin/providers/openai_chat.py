"""OpenAI's chat completions, which OpenRouter, Ollama, llama.cpp and many others also serve."""

from typing import Any

import httpx2
import msgspec
import openai
from msgspec import Struct

from kirocrew.agents.builtin.history import Assistant, Message, Result, Usage, User
from kirocrew.agents.builtin.providers.model import PartialCall, Question, Reply
from kirocrew.agents.builtin.providers.streaming import StreamingModel
from kirocrew.settings import ModelSettings

STOP_REASONS = {"length": "max_tokens", "content_filter": "refusal"}


class Function(Struct):
    name: str | None = None
    arguments: str | None = None


class CallDelta(Struct):
    index: int = 0
    id: str | None = None
    function: Function | None = None


class Delta(Struct):
    content: str | None = None
    refusal: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[CallDelta] | None = None


class Choice(Struct):
    delta: Delta | None = None
    finish_reason: str | None = None


class Tokens(Struct):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class Chunk(Struct):
    choices: list[Choice] | None = None
    usage: Tokens | None = None
    error: Any = None


decode_chunk = msgspec.json.Decoder(Chunk).decode


class Provider(StreamingModel):
    CONNECTION_ERROR = openai.APIConnectionError

    def __init__(self, settings: ModelSettings, key: str) -> None:
        super().__init__(settings, key)
        self._sdk = openai.AsyncOpenAI(api_key=self.key, base_url=self.url, max_retries=0, http_client=self.http)
        # OpenAI's reasoning models refuse the older name, and Ollama knows no other.
        hosted = self._sdk.base_url.host.endswith((".openai.com", ".azure.com"))
        self._limit = "max_completion_tokens" if hosted else "max_tokens"

    def body(self, question: Question) -> dict[str, object]:
        functions = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in question.tools]
        return {
            "model": self.name,
            "messages": [{"role": "system", "content": question.system}, *map(_message, question.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
            self._limit: self.max_tokens,
        } | ({"tools": [{"type": "function", "function": function} for function in functions]} if functions else {})

    async def post(self, body: bytes) -> httpx2.Response:
        try:
            stream = await self._sdk.post(
                "/chat/completions", cast_to=object, content=body, stream=True, stream_cls=openai.AsyncStream[object]
            )
        except openai.APIStatusError as error:
            raise self.explain.refused(error.status_code, error.body, error.response.headers) from error
        return stream.response

    def read(self, event: str, reply: Reply) -> None:
        if event == "[DONE]":
            return
        chunk = decode_chunk(event)
        if chunk.error:
            raise self.explain.failed_in_stream(chunk.error)
        if chunk.usage:
            reply.usage = Usage(chunk.usage.prompt_tokens, chunk.usage.completion_tokens)
        for choice in chunk.choices or ():
            if delta := choice.delta:
                reply.think(delta.reasoning_content or delta.reasoning)
                reply.reasoning += delta.reasoning_content or ""
                reply.say(delta.content or delta.refusal)
                for piece in delta.tool_calls or ():
                    _add_to_call(piece, reply)
            if choice.finish_reason:
                reply.stop_reason = STOP_REASONS.get(choice.finish_reason, "end_turn")


def _add_to_call(piece: CallDelta, reply: Reply) -> None:
    call = reply.call_at(piece.index)
    function = piece.function or Function()
    # Some servers give every call of a reply the index 0, so that only the id tells them apart.
    if call is None or (function.name and piece.id and call.id not in ("", piece.id)):
        reply.partial_calls.append(call := PartialCall(piece.index))
    call.id = call.id or piece.id or ""
    call.name = call.name or function.name or ""
    call.arguments.append(function.arguments or "")


def _message(message: Message) -> dict[str, object]:
    match message:
        case User() if message.images:
            urls = (f"data:{image.mime_type};base64,{image.data}" for image in message.images)
            images = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
            return {"role": "user", "content": [{"type": "text", "text": message.text}, *images]}
        case User():
            return {"role": "user", "content": message.text}
        case Assistant() if message.calls:
            calls = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": msgspec.json.encode(call.arguments or {}).decode()},
                }
                for call in message.calls
            ]
            reasoning = {"reasoning_content": message.reasoning} if message.reasoning else {}
            return {"role": "assistant", "content": message.text, "tool_calls": calls, **reasoning}
        case Assistant():
            return {"role": "assistant", "content": message.text}
        case Result():
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
