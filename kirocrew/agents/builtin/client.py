"""What the agent sends to its ACP client: updates, and requests for permission."""

import asyncio
import contextlib
import uuid
from typing import BinaryIO

from kirocrew.agents import acp
from kirocrew.agents.builtin.history import Assistant, Record, Result, User
from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.jsonrpc import Disconnected, Peer, RpcError

OPTIONS = [
    acp.PermissionOption("allow", "Allow", "allow_once"),
    acp.PermissionOption("reject", "Reject", "reject_once"),
]


class UserChunk(acp.TextChunk, tag="user_message_chunk"):
    pass


class Outbox:
    """Writes the lines of one pass of the event loop together, without the key."""

    def __init__(self, output: BinaryIO, key: str) -> None:
        self._output = output
        self._key = key
        self._lines: list[bytes] = []

    def write(self, line: bytes) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._flush)
        self._lines.append(line)

    def _flush(self) -> None:
        text = b"".join(self._lines).decode()
        self._lines.clear()
        with contextlib.suppress(ConnectionError):  # The client is gone, and the end of stdin will say so.
            self._output.write(hide_key(text, self._key).encode())
            self._output.flush()


class Client:
    def __init__(self, peer: Peer, session_id: str) -> None:
        self._peer = peer
        self._session_id = session_id
        self._chunks: list[str] = []
        self._chunk_kind = acp.TextChunk

    def stream(self, kind: type[acp.TextChunk], text: str) -> None:
        """Chunks that arrived together leave as one."""
        if kind is not self._chunk_kind:
            self.flush()
            self._chunk_kind = kind
        if not self._chunks:
            asyncio.get_running_loop().call_soon(self.flush)
        self._chunks.append(text)

    def flush(self) -> None:
        if self._chunks:
            text = "".join(self._chunks)
            self._chunks.clear()
            self.update(self._chunk_kind(acp.Content("text", text)))

    def update(self, update: acp.Update) -> None:
        self.flush()
        self._peer.notify("session/update", acp.SessionUpdate(self._session_id, update))

    async def allows(self, call: acp.ToolFields) -> bool:
        request = acp.PermissionRequest(self._session_id, call, OPTIONS)
        try:
            outcome = (await self._peer.request("session/request_permission", request, acp.PermissionResult)).outcome
        except (RpcError, Disconnected):
            return False
        if outcome.outcome == "cancelled":
            raise asyncio.CancelledError  # The client is cancelling the turn, and this came first.
        return outcome.option_id == "allow"

    def replay(self, records: list[Record]) -> None:
        for record in records:
            match record:
                case User():
                    self.update(UserChunk(acp.Content("text", record.text)))
                case Assistant() if record.text:
                    self.update(acp.TextChunk(acp.Content("text", record.text)))
                case Result():
                    self.update(acp.ToolCall(new_call_id(), record.title, None, record.status, output(record.text)))


def new_call_id() -> str:
    """Not the model's own id: some servers number the calls of every reply from zero."""
    return uuid.uuid4().hex


def output(text: str) -> list[acp.ToolContent]:
    return [acp.ToolContent("content", acp.Content("text", text))]
