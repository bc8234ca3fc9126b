"""A person's choice of agent or model: checked, tried, and only then saved."""

import asyncio
import os
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from kirocrew import audit
from kirocrew.agents import catalog, known, model_key
from kirocrew.callers import Caller
from kirocrew.dashboard.chat_api.validators import Request
from kirocrew.errors import ApiError, Code
from kirocrew.first_run import models, services, trial
from kirocrew.gateway import Gateway
from kirocrew.settings import ModelSettings, Settings

MIN_CONTEXT, MAX_CONTEXT = 1000, 10_000_000

Name = Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")]


class Endpoint(Request):
    """The key is `key`, else the one in the gateway's variable `key_env`, else the one in use for this endpoint."""

    provider: Literal["openai", "anthropic"] = "openai"
    base_url: Annotated[str, Meta(max_length=500)] = ""
    key: Annotated[str, Meta(max_length=4000)] = ""
    key_env: Annotated[str, Meta(max_length=100, pattern=r"^[A-Za-z0-9_]*$")] = ""


class Choice(Endpoint):
    """Another agent by its name, or the built-in one with an endpoint and a model.

    Without `model` or `context_tokens`, the endpoint is asked. Without `resume`, that switch stays as it is.
    """

    agent: Name = catalog.BUILTIN
    model: Name = ""
    context_tokens: Annotated[int, Meta(ge=MIN_CONTEXT, le=MAX_CONTEXT)] | None = None
    resume: bool | None = None
    make_default: bool = True


class Saved(Struct):
    """`reply` is the start of the answer to the test request."""

    agent: str
    model: str | None
    context_tokens: int | None
    reply: str


def needed(settings: Settings) -> bool:
    return not (settings.agents or settings.agent.default or settings.model.name)


def resolve(gateway: Gateway, endpoint: Endpoint) -> tuple[ModelSettings, str]:
    """The model's settings with that endpoint in them, and the key that may be sent there."""
    current = gateway.settings.model
    address = services.checked_address(endpoint.base_url, endpoint.provider)
    model = replace(current, provider=endpoint.provider, base_url=address, key_env=endpoint.key_env)
    key = endpoint.key.strip()
    if not key and endpoint.key_env:
        if (endpoint.key_env, address) not in {(s.key_env, s.base_url) for s in services.with_key_in_environment()}:
            raise ApiError(Code.KEY_NOT_IN_ENVIRONMENT)
        key = os.environ[endpoint.key_env].strip()
    elif not key:
        if address == model_key.endpoint(current):
            model = replace(model, key_env=current.key_env)
        key = model_key.find(gateway.home, model).strip()
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise ApiError(Code.INVALID_KEY)
    if not key and any(each.key_env and each.base_url == address for each in services.SERVICES):
        raise ApiError(Code.KEY_NEEDED, address)
    return model, key


async def try_and_save(gateway: Gateway, caller: Caller, choice: Choice) -> Saved:
    settings = await gateway.config.change({})  # A mistake in config.toml is found before the request is paid for.
    changes: dict[str, object] = {}
    if choice.agent == catalog.BUILTIN:
        model, key, reply = await _try_model(gateway, choice)
        if key:
            await asyncio.to_thread(model_key.save, gateway.home, model, key)
        for name in "provider", "base_url", "name", "key_env", "context_tokens":
            changes[f"model.{name}"] = getattr(model, name) or None
        saved = Saved(choice.agent, model.name, model.context_tokens, reply)
    elif choice.agent in settings.agents or choice.agent in known.KNOWN:
        saved = Saved(choice.agent, None, None, await trial.run(gateway, choice.agent, settings))
    else:
        raise ApiError(Code.UNKNOWN_AGENT, f"{choice.agent}; there are: {', '.join(catalog.offered(settings))}")
    if choice.make_default:
        changes["agent.default"] = choice.agent
    if choice.resume is not None:
        changes["dashboard.resume_interrupted_turns"] = choice.resume
    await gateway.config.change(changes)
    await gateway.run(audit.record, "setup", caller, agent=saved.agent, keys=list(changes))
    return saved


async def _try_model(gateway: Gateway, choice: Choice) -> tuple[ModelSettings, str, str]:
    current = gateway.settings.model
    model, key = resolve(gateway, choice)
    model = replace(model, name=choice.model.strip() or (await models.listed(model, key)).suggested)
    if (model.base_url, model.name) != (model_key.endpoint(current), current.name):
        model = replace(model, context_tokens=ModelSettings().context_tokens)
    size = choice.context_tokens or await models.context_size(model, key)
    reply = await trial.run(gateway, catalog.BUILTIN, replace(gateway.settings, model=_sized(model, size)), key)
    return _sized(model, size or await models.context_size(model, key)), key, reply


def _sized(model: ModelSettings, size: int | None) -> ModelSettings:
    return replace(model, context_tokens=min(max(size or model.context_tokens, MIN_CONTEXT), MAX_CONTEXT))
