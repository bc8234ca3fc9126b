"""The ACP methods that the built-in agent answers."""

import asyncio
import contextlib
import gc
import importlib
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from msgspec import Raw

from kirocrew import __version__
from kirocrew.agents import acp
from kirocrew.agents.builtin.client import Client, Outbox
from kirocrew.agents.builtin.history import History, Image, User
from kirocrew.agents.builtin.launch import Launch
from kirocrew.agents.builtin.loop import Session
from kirocrew.agents.builtin.providers.failures import check_settings
from kirocrew.agents.builtin.providers.model import Model
from kirocrew.agents.builtin.tools.toolbox import Toolbox
from kirocrew.agents.builtin.tools.workspace import Workspace
from kirocrew.agents.failure_kinds import Failure, FailureKind, StatedFailure
from kirocrew.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Message,
    Peer,
    RpcError,
    decode_params,
    read_line,
)

INITIALIZED = acp.Initialized(
    acp.PROTOCOL_VERSION,
    acp.AgentCapabilities(True, acp.PromptCapabilities(image=True), acp.McpCapabilities(http=True)),
    acp.Implementation("kirocrew", __version__),
)
PROVIDER_MODULES = {"openai": "openai_chat", "anthropic": "anthropic_messages"}


class Agent:
    def __init__(self, launch: Launch, reader: asyncio.StreamReader, output: BinaryIO) -> None:
        self._launch = launch
        self._sessions: dict[str, Session] = {}
        self._turns: dict[str, asyncio.Task[str]] = {}

        async def receive() -> Message | None:
            return read_line(await reader.readuntil())

        self.peer = Peer(receive, Outbox(output, launch.key).write, self._on_request, self._on_notification)

    async def _on_request(self, method: str, params: Raw) -> object:
        try:
            match method:
                case "initialize":
                    return INITIALIZED
                case "session/new":
                    history = History.create(Path(self._launch.sessions), self._launch.key)
                    self._open(decode_params(params, acp.SessionRequest), history)
                    return acp.Session(history.id)
                case "session/load":
                    self._load(decode_params(params, acp.SessionRequest))
                    return {}
                case "session/prompt":
                    return await self._prompt(decode_params(params, acp.Prompt))
                case _:
                    raise RpcError(METHOD_NOT_FOUND, f"Unknown method {method}")
        except Failure as failure:
            raise RpcError(INTERNAL_ERROR, str(failure), StatedFailure(failure.kind, failure.retry_after)) from failure

    async def _on_notification(self, method: str, params: Raw) -> None:
        if method == "session/cancel":
            await asyncio.sleep(0)  # A prompt that arrived in the same read has not begun yet.
            with contextlib.suppress(RpcError, KeyError):  # It names no session, or one whose turn has ended.
                self._turns[decode_params(params, acp.Session).session_id].cancel()

    def _open(self, request: acp.SessionRequest, history: History) -> Session:
        settings = self._launch.model
        client = Client(self.peer, history.id)
        workspace = Workspace(Path(request.cwd), Path(self._launch.forbidden))
        toolbox = Toolbox(client, workspace, request.mcp_servers, self._launch)
        session = self._sessions[history.id] = Session(client, history, toolbox, settings, self._model)
        return session

    def _load(self, request: acp.SessionRequest) -> None:
        session_id = request.session_id or ""
        self._refuse_if_busy(session_id)
        history, records = History.load(Path(self._launch.sessions), session_id, self._launch.key)
        self._open(request, history).client.replay(records)

    async def _prompt(self, request: acp.Prompt) -> acp.PromptResult:
        session = self._sessions.get(request.session_id)
        if session is None:
            raise RpcError(acp.RESOURCE_NOT_FOUND, "No such session is open.")
        self._refuse_if_busy(request.session_id)
        before = session.history.spent
        turn = self._turns[request.session_id] = asyncio.create_task(session.run(_as_message(request.prompt)))
        try:
            await asyncio.wait([turn])
        finally:
            turn.cancel()
            del self._turns[request.session_id]
        return acp.PromptResult("cancelled" if turn.cancelled() else turn.result(), session.history.spent.since(before))

    def _refuse_if_busy(self, session_id: str) -> None:
        if session_id in self._turns:
            raise Failure(FailureKind.BUSY, "This session is still working on a prompt.")

    @cached_property
    def _model(self) -> asyncio.Future[Model | Failure]:
        """Loads in a thread from the first session on, so that a cancel is heard meanwhile."""
        return asyncio.get_running_loop().run_in_executor(None, _load_model, self._launch)


def _load_model(launch: Launch) -> Model | Failure:
    try:
        check_settings(launch.model, launch.key)
        module = importlib.import_module(f"{__package__}.providers.{PROVIDER_MODULES[launch.model.provider]}")
        model: Model = module.Provider(launch.model, launch.key)
    except Failure as failure:
        return failure
    finally:
        gc.freeze()
        gc.enable()
    return model


def _as_message(blocks: list[acp.Content]) -> User:
    text = "\n\n".join(block.text for block in blocks if block.text)
    images = [Image(block.mime_type, block.data) for block in blocks if block.mime_type and block.data]
    if not (text.strip() or images):
        raise RpcError(INVALID_PARAMS, "The prompt has neither text nor an image.")
    return User(text, images)
