"""One real request through a real agent process, in a folder that is thrown away."""

import asyncio
import tempfile
from pathlib import Path
from typing import Any

import msgspec

from kirocrew.agents import acp, catalog, failures, model_key
from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.agents.client import Agent
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.agents.process import program_of
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.redaction import redact
from kirocrew.settings import Settings

PROMPT = "Say hello in one short sentence. Use no tools."
WAIT_SECONDS = 120
ENOUGH_CHARACTERS = 600
SHOWN_CHARACTERS = 300

_MODEL_FAULTS = {
    FailureKind.AUTH: Code.KEY_REFUSED,
    FailureKind.ENTITLEMENT: Code.UNKNOWN_MODEL,
    FailureKind.CONNECTION: Code.ENDPOINT_UNREACHABLE,
}


class _Listener:
    def __init__(self) -> None:
        self.text = ""
        self.heard_enough: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    async def update(self, update: acp.Update | None) -> None:
        if type(update) is acp.TextChunk and not self.heard_enough.done():
            self.text += update.content.text or ""
            if len(self.text) >= ENOUGH_CHARACTERS:
                self.heard_enough.set_result(None)

    async def permit(self, call: acp.ToolFields) -> bool:
        return False


async def run(gateway: Gateway, name: str, settings: Settings, key: str = "") -> str:
    """The start of what that agent answers under those settings."""
    with tempfile.TemporaryDirectory(prefix="kirocrew-trial-", ignore_cleanup_errors=True) as folder:
        spec = catalog.spec(name, settings, gateway.home, Path(folder, "state"), key)
        if program_of(spec) is None:
            raise ApiError(Code.AGENT_NOT_INSTALLED, spec.command[0])
        agent = Agent(spec, Path(folder, "work"), None, gateway.clock)
        try:
            async with gateway.clock.timeout(WAIT_SECONDS):
                return redact(hide_key(await _ask(agent, settings), key))[:SHOWN_CHARACTERS]
        except TimeoutError:
            raise ApiError(Code.TRIAL_TIMED_OUT) from None
        except Failure as failure:
            raise _explained(failure, name, settings, key) from None
        finally:
            await agent.end()


async def _ask(agent: Agent, settings: Settings) -> str:
    listener = agent.listener = _Listener()
    await agent.attach(None, settings.agent.start_timeout_seconds)
    reply = agent.prompt([msgspec.json.encode(acp.Content("text", PROMPT))])
    await asyncio.wait([reply, listener.heard_enough], return_when=asyncio.FIRST_COMPLETED)
    if reply.done() and (failure := failures.from_result(await agent.result(reply.result()))):
        raise failure
    if not listener.text.strip():
        raise Failure(FailureKind.UNKNOWN, "The answer was empty. Try again, or choose another model.")
    return listener.text.strip()


def _explained(failure: Failure, name: str, settings: Settings, key: str) -> ApiError:
    words = redact(hide_key(str(failure), key))
    if name != catalog.BUILTIN:
        return ApiError(Code.AGENT_SIGNED_OUT if failure.kind is FailureKind.AUTH else Code.TRIAL_FAILED, words)
    code = _MODEL_FAULTS.get(failure.kind)
    if code is None:
        return ApiError(Code.TRIAL_FAILED, words)
    subject = settings.model.name if code is Code.UNKNOWN_MODEL else model_key.endpoint(settings.model)
    said = words.partition("It said: ")[2]  # The agent's own advice is to run set-up, where the person already is.
    return ApiError(
        Code.KEY_NEEDED if code is Code.KEY_REFUSED and not key else code,
        f"{subject}: {said}" if said else subject,
    )
