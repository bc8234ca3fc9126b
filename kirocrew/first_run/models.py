"""Asks an endpoint which models it has, and how much each can read."""

import asyncio
import contextlib
import re
from typing import TypeVar

import msgspec
from msgspec import Struct, field

from kirocrew import heap
from kirocrew.agents import model_key
from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.errors import ApiError, Code
from kirocrew.settings import ModelSettings

T = TypeVar("T")

WAIT_SECONDS = 15
MAX_BYTES = 10_000_000

_PREFERRED = r"(anthropic/)?claude-sonnet-[\d.-]+", r"(openai/)?gpt-\d+(\.\d+)?", ".*"
_NOT_FOR_CHAT = re.compile("embed|rerank|whisper|tts|dall-e|moderation|transcribe")


class Model(Struct):
    name: str
    context_tokens: int | None


class Models(Struct):
    """The newest first."""

    models: list[Model]
    suggested: str


class _Slot(Struct):
    n_ctx: int | None = None


class _Entry(Struct):
    id: str
    created: float | None = None
    context_length: int | None = None  # OpenRouter
    max_input_tokens: int | None = None  # Anthropic
    max_model_len: int | None = None  # vLLM
    meta: _Slot | None = None  # llama.cpp

    @property
    def context_tokens(self) -> int | None:
        return self.context_length or self.max_input_tokens or self.max_model_len or (self.meta or _Slot()).n_ctx


class _Listing(Struct):
    data: list[_Entry]


class _Loaded(Struct):
    name: str
    context_length: int | None = None


class _OllamaProcesses(Struct):
    models: list[_Loaded] = field(default_factory=list)


async def listed(model: ModelSettings, key: str) -> Models:
    path = "/v1/models?limit=1000" if model.provider == "anthropic" else "/models"
    entries = (await _get(model, key, model_key.endpoint(model) + path, _Listing)).data
    entries.sort(key=lambda entry: -(entry.created or 0))
    found = [
        Model(hide_key(each.id, key), each.context_tokens) for each in entries if not _NOT_FOR_CHAT.search(each.id)
    ]
    if not found:
        raise ApiError(Code.MODELS_NOT_LISTED, model_key.endpoint(model))
    return Models(
        found, next(each.name for form in _PREFERRED for each in found if re.fullmatch(form, each.name, re.S))
    )


async def context_size(model: ModelSettings, key: str) -> int | None:
    """None where the endpoint does not tell. Ollama tells only once it has loaded the model."""
    with contextlib.suppress(ApiError):
        sizes = {each.name: each.context_tokens for each in (await listed(model, key)).models}
        if len(sizes) == 1:  # llama.cpp answers to any name.
            sizes[model.name] = next(iter(sizes.values()))
        if not sizes.get(model.name) and not key:
            url = model_key.endpoint(model).removesuffix("/v1") + "/api/ps"
            sizes = {each.name: each.context_length for each in (await _get(model, key, url, _OllamaProcesses)).models}
        return sizes.get(model.name) or sizes.get(f"{model.name}:latest")
    return None


async def _get(model: ModelSettings, key: str, url: str, kind: type[T]) -> T:
    endpoint = model_key.endpoint(model)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    if model.provider == "anthropic":
        headers["anthropic-version"] = "2023-06-01"
    # In threads: the library and the certificate authorities are both slow to load.
    web = await asyncio.to_thread(heap.import_for_good, "kirocrew.agents.builtin.web")
    import httpx2

    body = bytearray()
    try:
        client = await asyncio.to_thread(web.client_for, url, headers)
        async with asyncio.timeout(WAIT_SECONDS), client, client.stream("GET", url) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_BYTES:
                    break
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        cause = hide_key(str(error) or type(error).__name__, key)
        raise ApiError(Code.ENDPOINT_UNREACHABLE, f"{endpoint}: {cause}") from None
    if response.status_code == 401:
        raise ApiError(Code.KEY_REFUSED if key else Code.KEY_NEEDED, endpoint)
    try:
        return msgspec.json.decode(body, type=kind)
    except (ValueError, RecursionError):
        raise ApiError(Code.MODELS_NOT_LISTED, f"{endpoint}: HTTP {response.status_code}") from None
