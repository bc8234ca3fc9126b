"""The model services that set-up offers, and the keys for them that the environment holds."""

import os
import re

from msgspec import Struct
from msgspec.structs import replace

from kirocrew.agents.model_key import OWN_ENDPOINTS
from kirocrew.errors import ApiError, Code

_ADDRESS = re.compile(r"(https?://)([\w.\-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/[\w.\-~%:/]*)?", re.IGNORECASE | re.ASCII)


class Service(Struct, frozen=True):
    """One without `key_env` is a local server, which needs no key."""

    id: str
    name: str
    provider: str
    base_url: str
    key_env: str = ""


SERVICES = [
    Service("anthropic", "Anthropic", "anthropic", OWN_ENDPOINTS["anthropic"], "ANTHROPIC_API_KEY"),
    Service("openai", "OpenAI", "openai", OWN_ENDPOINTS["openai"], "OPENAI_API_KEY"),
    Service("openrouter", "OpenRouter", "openai", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    Service("ollama", "Ollama", "openai", "http://127.0.0.1:11434/v1"),
    Service("llama.cpp", "llama.cpp", "openai", "http://127.0.0.1:8080/v1"),
]


def with_key_in_environment() -> list[Service]:
    """Where OPENAI_BASE_URL or the like is set, the key beside it belongs to that address."""
    found = []
    for service in SERVICES:
        if os.environ.get(service.key_env, "").strip():
            address = os.environ.get(service.key_env.replace("API_KEY", "BASE_URL"), "").strip() or service.base_url
            if _ADDRESS.fullmatch(address):
                found.append(replace(service, base_url=checked_address(address, service.provider)))
    return found


def checked_address(typed: str, provider: str) -> str:
    """The base of the API, also from a bare server address or the full address of its chat route."""
    parts = _ADDRESS.fullmatch(typed.strip())
    if parts is None or int((parts[3] or ":0")[1:]) > 65_535:
        raise ApiError(Code.INVALID_ENDPOINT)
    path = (parts[4] or "").rstrip("/").removesuffix("/chat/completions").removesuffix("/messages")
    path = path.removesuffix("/v1") if provider == "anthropic" else path or "/v1"
    return f"{parts[1]}{parts[2]}{parts[3] or ''}".lower() + path
