"""The ACP client: one agent process that holds one agent session."""

import asyncio
import contextlib
from pathlib import Path
from typing import Protocol, TypeVar

import msgspec

from kirocrew import __version__, jsonrpc
from kirocrew.agents import acp, failures
from kirocrew.agents.catalog import AgentSpec
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.agents.known import recognise
from kirocrew.agents.output import Output
from kirocrew.agents.process import AgentProcess
from kirocrew.clock import Clock
from kirocrew.turnstile import Turnstile

T = TypeVar("T")

CANCEL_SECONDS = 5

_decode_update = msgspec.json.Decoder(acp.SessionUpdate).decode


class Listener(Protocol):
    async def update(self, update: acp.Update | None) -> None:
        """None is an update that we have no use for, but which shows that the agent is alive."""

    async def permit(self, call: acp.ToolFields) -> bool | None:
        """Whether the call may go ahead. None means that the turn was cancelled."""


class Agent:
    """Starts as soon as it is made. Its maker must `end` it."""

    def __init__(
        self,
        spec: AgentSpec,
        folder: Path,
        tools: acp.McpServer | None,
        clock: Clock,
        turnstile: Turnstile | None = None,
    ) -> None:
        self.spec, self.folder, self.tools = spec, folder, tools
        self.capabilities = acp.AgentCapabilities()
        self.known = spec.known
        self.session_id: str | None = None
        self.listener: Listener | None = None
        self._clock = clock
        self._peer: jsonrpc.Peer | None = None
        self._initialized = False
        self._attaching = asyncio.Lock()
        self._reply: asyncio.Future[jsonrpc.Message] | None = None
        self._started = asyncio.Event()
        self._ending = asyncio.Event()
        self._life = asyncio.create_task(self._live(turnstile))

    @property
    def alive(self) -> bool:
        return not self._ending.is_set()

    @property
    def busy(self) -> bool:
        return self._reply is not None and not self._reply.done()

    @property
    def answered(self) -> bool:
        """It has replied to the last prompt, so its session holds that prompt."""
        return self._reply is not None and self._reply.done() and self._reply.result().id is not None

    async def attach(self, session_id: str | None, seconds: float) -> str:
        """Makes that session the current one or, where that cannot be, a new one. Returns the current one's id."""
        try:
            async with self._clock.timeout(seconds), self._attaching:
                if not self._initialized:
                    await self._initialize()
                if session_id is None or session_id != self.session_id:
                    self.session_id = None
                    self.session_id = await self._open(session_id)
                return self.session_id
        except TimeoutError:
            raise Failure(FailureKind.START, f"It did not answer within {seconds:g} seconds.") from None
        except jsonrpc.Disconnected:
            raise Failure(FailureKind.START, await self.end()) from None
        except jsonrpc.RpcError as error:
            failure = failures.from_error(error, self._clock.now())
            raise failure if failure.kind is FailureKind.AUTH else Failure(FailureKind.START, str(failure)) from None

    def prompt(self, content: list[bytes]) -> asyncio.Future[jsonrpc.Message]:
        """Sends those encoded `acp.Content` blocks at once. When the future is done, `result` says how it went."""
        assert self._peer and self.session_id
        self._reply = None
        head = msgspec.json.encode(acp.Prompt(self.session_id, [])).removesuffix(b"]}")
        blocks = [piece for block in content for piece in (b",", block)][1:]
        try:
            self._reply = self._peer.ask("session/prompt", head, *blocks, b"]}")
        except jsonrpc.Disconnected:
            raise Failure(FailureKind.EXITED, "Its process ended.") from None
        return self._reply

    async def result(self, reply: jsonrpc.Message) -> acp.PromptResult:
        try:
            return jsonrpc.result_of(reply, acp.PromptResult)
        except jsonrpc.Disconnected:
            raise Failure(FailureKind.EXITED, await self.end()) from None
        except jsonrpc.RpcError as error:
            raise failures.from_error(error, self._clock.now()) from None

    async def cancel(self) -> None:
        """Asks it to give up the prompt that it works on, and waits a while for it to yield."""
        if self._peer and self.session_id and self._reply and not self._reply.done():
            self._peer.notify("session/cancel", acp.Session(self.session_id))
            with contextlib.suppress(TimeoutError):
                async with self._clock.timeout(CANCEL_SECONDS):
                    await asyncio.wait([self._reply])

    async def end(self) -> str:
        """Returns, once it and all that it started are gone, what is known of how it ended."""
        self._ending.set()
        return await asyncio.shield(self._life)

    async def _live(self, turnstile: Turnstile | None) -> str:
        try:
            process = await AgentProcess.start(self.spec, self.folder)
        except (Failure, OSError, ValueError) as error:
            self._ending.set()
            return str(error)
        finally:
            self._started.set()
        output = Output(process, turnstile or Turnstile(), self._clock)
        self._peer = jsonrpc.Peer(output.receive, process.write, self._on_request, self._on_notification)
        reading = asyncio.create_task(self._peer.run())
        reading.add_done_callback(lambda _: self._ending.set())
        try:
            await asyncio.sleep(0)  # A task that is cancelled before its first step would not close the peer.
            await self._ending.wait()
        finally:
            reading.cancel()
            await asyncio.wait([reading])
            last_words, _ = await asyncio.gather(process.end(), output.abridger.close())
        if reading.cancelled():
            return last_words
        return repr(reading.exception()) if reading.exception() else reading.result() or last_words

    async def _request(self, method: str, params: object, kind: type[T]) -> T:
        await self._started.wait()
        if self._peer is None:
            raise jsonrpc.Disconnected
        return await self._peer.request(method, params, kind)

    async def _initialize(self) -> None:
        hello = {
            "protocolVersion": acp.PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": acp.Implementation("kirocrew", __version__),
        }
        answer = await self._request("initialize", hello, acp.Initialized)
        if answer.protocol_version != acp.PROTOCOL_VERSION:
            raise Failure(
                FailureKind.START, f"It speaks ACP version {answer.protocol_version}, and KiroCrew version 1."
            )
        self.capabilities, self._initialized = answer.agent_capabilities, True
        if self.known is None and answer.agent_info:  # Behind `ssh` or a script, only its own word tells which it is.
            self.known = recognise([answer.agent_info.name.lower()])

    async def _open(self, session_id: str | None) -> str:
        if session_id is None or not await self._load(session_id):
            session_id = (await self._request("session/new", self._session(None), acp.Session)).session_id
        if self.known and self.known.mode:
            await self._request("session/set_mode", acp.SetMode(session_id, self.known.mode), object)
        return session_id

    def _session(self, session_id: str | None) -> acp.SessionRequest:
        servers = [self.tools] if self.tools and self.capabilities.mcp_capabilities.http else []
        meta = self.known.session_meta if self.known else None
        return acp.SessionRequest(self.spec.remote_folder or str(self.folder), servers, session_id, meta)

    async def _load(self, session_id: str) -> bool:
        if not self.capabilities.load_session:
            return False
        try:
            await self._request("session/load", self._session(session_id), object)
        except jsonrpc.RpcError:
            return False  # Agents have no common code for a session that they have lost.
        except jsonrpc.Disconnected:
            raise Failure(FailureKind.SESSION_LOST, await self.end()) from None
        return True

    @property
    def _audience(self) -> Listener | None:
        """Nobody, outside a prompt: the history that a load replays is not news."""
        return self.listener if self.busy else None

    async def _on_notification(self, method: str, params: msgspec.Raw) -> None:
        if method == "session/update" and (listener := self._audience):
            try:
                message = _decode_update(params)
            except (ValueError, RecursionError):
                await listener.update(None)
            else:
                await listener.update(message.update if message.session_id == self.session_id else None)

    async def _on_request(self, method: str, params: msgspec.Raw) -> acp.PermissionResult:
        if method != "session/request_permission":
            raise jsonrpc.RpcError(jsonrpc.METHOD_NOT_FOUND, f"Method not found: {method}")
        request = jsonrpc.decode_params(params, acp.PermissionRequest)
        permitted = await listener.permit(request.tool_call) if (listener := self._audience) else None
        # Never `allow_always`: no grant may live on inside an agent.
        wanted = {True: "allow_once", False: "reject_once", None: None}[permitted]
        option = next((option.option_id for option in request.options if option.kind == wanted), None)
        return acp.PermissionResult(acp.Outcome("cancelled" if option is None else "selected", option))
