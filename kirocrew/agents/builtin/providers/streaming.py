"""One streamed request, as both providers make it.

The SDK authenticates and sends a body that is already encoded, and the events are decoded by msgspec. Its typed
methods would walk the whole history for each request and build a pydantic model for each chunk.
"""

import abc
from typing import ClassVar

import httpx2
import msgspec

from kirocrew.agents import model_key
from kirocrew.agents.builtin import web
from kirocrew.agents.builtin.compaction import FULL
from kirocrew.agents.builtin.providers.failures import Explainer
from kirocrew.agents.builtin.providers.model import Question, Reply
from kirocrew.settings import ModelSettings


class StreamingModel(abc.ABC):
    CONNECTION_ERROR: ClassVar[type[Exception]]

    def __init__(self, settings: ModelSettings, key: str) -> None:
        self.name = settings.name
        self.url = model_key.endpoint(settings)
        self.key = key or "none"  # The SDKs insist on one, and a local server ignores it.
        self.max_tokens = min(settings.max_output_tokens, int(settings.context_tokens * (1 - FULL)))
        self.explain = Explainer(self.name, self.url, key)
        try:
            self.http = web.client_for(self.url)
        except (httpx2.InvalidURL, ValueError, ImportError) as error:  # The last two come from proxy variables.
            raise self.explain.unreachable(error) from error

    async def answer(self, question: Question, reply: Reply) -> None:
        try:
            response = await self.post(msgspec.json.encode(self.body(question)))
        except self.CONNECTION_ERROR as error:
            raise self.explain.unreachable(error) from error
        try:
            if "text/event-stream" not in response.headers.get("content-type", ""):
                raise self.explain.not_a_model()
            async for event in httpx2.EventSource(response):
                if event.data:
                    self.read(event.data, reply)
        except (self.CONNECTION_ERROR, httpx2.RequestError, OSError) as error:
            raise self.explain.cut(error) from error
        except msgspec.DecodeError as error:
            raise self.explain.garbled(error) from error
        finally:
            await response.aclose()
        if not reply.stop_reason:
            raise self.explain.cut("the reply has no end")
        reply.finish()

    @abc.abstractmethod
    def body(self, question: Question) -> dict[str, object]: ...

    @abc.abstractmethod
    async def post(self, body: bytes) -> httpx2.Response:
        """The response with its body unread, if its status is a success."""

    @abc.abstractmethod
    def read(self, event: str, reply: Reply) -> None: ...
