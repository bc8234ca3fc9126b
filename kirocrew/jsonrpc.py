"""JSON-RPC 2.0, as ACP and MCP use it: the messages, and a peer that exchanges them one to a line."""

import asyncio
import itertools
import re
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

T = TypeVar("T")

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

MAX_LINE_BYTES = 32 * 2**20
MAX_OPEN_REQUESTS = 100
_HIGH, _LOW = rb"\\u[dD][89abAB]\w\w", rb"\\u[dD][c-fC-F]\w\w"
_HALF_A_PAIR = re.compile(rb"%b(?!%b)|%b(?<!%b.{6})" % (_HIGH, _LOW, _LOW, _HIGH))

Handler = Callable[[str, Raw], Awaitable[object]]
"""Gets a method and its undecoded params. For a request, what it returns is the result."""


class ErrorObject(Struct, omit_defaults=True):
    code: int
    message: str
    data: Any = None


class Message(Struct):
    """A request has an id and a method, a notification only a method, a response only an id."""

    id: int | str | None = None
    method: str | None = None
    params: Raw = Raw(b"{}")
    result: Raw = Raw(b"null")
    error: ErrorObject | None = None


class RpcError(Exception):
    def __init__(self, code: int, message: str, data: object = None) -> None:
        super().__init__(message)
        self.code = code
        self.data = data


class Disconnected(Exception):
    """The other end is gone, or is listened to no more."""


_NO_ANSWER = Message()

decode_message = msgspec.json.Decoder(Message).decode


def encode_message(**fields: object) -> bytes:
    return msgspec.json.encode({"jsonrpc": "2.0", **fields}) + b"\n"


def decode_params(params: Raw, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(params, type=kind)
    except (ValueError, RecursionError) as error:
        raise RpcError(INVALID_PARAMS, str(error)) from error


def result_of(response: Message, kind: type[T]) -> T:
    if response is _NO_ANSWER:
        raise Disconnected
    if response.error:
        raise RpcError(response.error.code, response.error.message, response.error.data)
    return decode_params(response.result, kind)


async def answer(request: Message, handler: Handler) -> bytes:
    """The encoded response to one request."""
    try:
        return encode_message(id=request.id, result=await handler(request.method or "", request.params))
    except RpcError as error:
        return encode_message(id=request.id, error=ErrorObject(error.code, str(error), error.data))


def read_line(line: bytes) -> Message | None:
    """With U+FFFD for half a surrogate pair or an invalid byte, either of which would cost the whole message."""
    if b"\\ud" in line or b"\\uD" in line:
        line = line.replace(rb"\\", rb"\u005c")  # So that each backslash begins an escape.
        line = _HALF_A_PAIR.sub(rb"\\ufffd", line)
    try:
        return decode_message(line if line.isascii() else line.decode(errors="replace").encode())
    except (ValueError, RecursionError):
        return None  # Agents print banners and logs on stdout.


class Peer:
    """One end of a connection. `receive` gives the next line's message, if it holds one."""

    def __init__(
        self,
        receive: Callable[[], Awaitable[Message | None]],
        write: Callable[[bytes], object],
        on_request: Handler,
        on_notification: Handler,
    ) -> None:
        self._receive = receive
        self._write = write
        self._on_request = on_request
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        self._asked: dict[int | str | None, asyncio.Future[Message]] = {}
        self._answering: set[asyncio.Task[None]] = set()
        self.closed = False

    def notify(self, method: str, params: object) -> None:
        if not self.closed:
            self._write(encode_message(method=method, params=params))

    def ask(self, method: str, *params: bytes) -> asyncio.Future[Message]:
        """Writes a request at once, so that nothing can come between a caller's last check and the write.

        Its params come as JSON in pieces, since joining megabytes of images would hold the event loop.
        """
        if self.closed:
            raise Disconnected
        number = next(self._ids)
        reply = self._asked[number] = asyncio.get_running_loop().create_future()
        head = encode_message(id=number, method=method, params=None).removesuffix(b"null}\n")
        for piece in head, *params, b"}\n":
            self._write(piece)
        return reply

    async def request(self, method: str, params: object, kind: type[T]) -> T:
        return result_of(await self.ask(method, msgspec.json.encode(params)), kind)

    async def run(self) -> str:
        """Reads until the connection ends, and says why if it knows. Notifications are handled in order."""
        try:
            async with asyncio.TaskGroup() as requests:
                reason = await self._read(requests)
                for task in self._answering:
                    task.cancel()
            return reason
        finally:
            self.closed = True
            for reply in self._asked.values():
                if not reply.done():
                    reply.set_result(_NO_ANSWER)

    async def _read(self, requests: asyncio.TaskGroup) -> str:
        while True:
            try:
                message = await self._receive()
            except (asyncio.IncompleteReadError, ConnectionError):
                return ""
            except (asyncio.LimitOverrunError, Disconnected) as error:
                return str(error)
            if message is None:
                continue
            if message.method is None:
                if (reply := self._asked.pop(message.id, None)) and not reply.done():
                    reply.set_result(message)
            elif message.id is None:
                await self._on_notification(message.method, message.params)
            elif len(self._answering) >= MAX_OPEN_REQUESTS:
                self._write(encode_message(id=message.id, error=ErrorObject(INTERNAL_ERROR, "Too many open requests")))
            else:
                task = requests.create_task(self._answer(message))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)

    async def _answer(self, request: Message) -> None:
        self._write(await answer(request, self._on_request))
