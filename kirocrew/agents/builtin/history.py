"""A session's memory: an append-only log of records, and the messages and totals that they add up to."""

import contextlib
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, assert_never

import msgspec
from msgspec import Struct

from kirocrew.agents import acp
from kirocrew.agents.builtin.key_hiding import hide_key
from kirocrew.agents.failure_kinds import Failure, FailureKind
from kirocrew.jsonrpc import RpcError

CHARACTERS_PER_TOKEN = 4
TOKENS_PER_IMAGE = 1500

INTERRUPTED_CALL = "This call was interrupted. It may or may not have taken effect: check before you repeat it."
INTERRUPTED_TURN = "(This turn ended here, before my answer.)"
SUMMARY_REQUEST = "Summarise our conversation so far."
CARRY_ON = "\n\n(You have already begun on this. Carry on from where your summary ends.)"


class Image(Struct):
    mime_type: str
    data: str


class Call(Struct):
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model sent something other than a JSON object."""


class Tagged(Struct, tag=str.lower, omit_defaults=True):
    pass


class User(Tagged):
    text: str
    images: list[Image] = []


class Assistant(Tagged):
    text: str
    calls: list[Call] = []
    reasoning: str = ""
    """What an OpenAI-compatible server sent as `reasoning_content`. It wants that back with the calls."""
    thinking: list[dict[str, str]] = []
    """Anthropic's signed thinking blocks, which it wants back likewise."""


class Result(Tagged):
    call_id: str
    title: str
    text: str
    failed: bool = False

    @property
    def status(self) -> str:
        return "failed" if self.failed else "completed"


class Usage(Tagged):
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens, self.usd + other.usd
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def since(self, earlier: "Usage") -> acp.TokenUsage:
        read, written = self.input_tokens - earlier.input_tokens, self.output_tokens - earlier.output_tokens
        return acp.TokenUsage(read + written, read, written)


class Measured(Tagged):
    """The provider's count of the tokens in the context."""

    tokens: int


class Summary(Tagged):
    """Takes the place of every message before it but the latest prompt."""

    text: str


class Withdrawn(Tagged):
    """Takes back the latest prompt and all that followed it."""


Message = User | Assistant | Result
Record = Message | Usage | Measured | Summary | Withdrawn

_decode_records = msgspec.json.Decoder(Record).decode_lines
_decode_record = msgspec.json.Decoder(Record).decode


class History:
    def __init__(self, folder: Path, session_id: str, key: str) -> None:
        self.id = session_id
        self.messages: list[Message] = []
        self.spent = Usage()
        self.tokens = 0
        """The size of the context: the last count, plus an estimate of what came after it."""
        self._file = folder / f"{session_id}.jsonl"
        self._key = key

    @classmethod
    def create(cls, folder: Path, key: str) -> "History":
        history = cls(folder, uuid.uuid4().hex, key)
        with history._writing():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            history._file.touch(0o600)
        return history

    @classmethod
    def load(cls, folder: Path, session_id: str, key: str) -> tuple["History", list[Record]]:
        if not re.fullmatch("[0-9a-f]{32}", session_id):
            raise RpcError(acp.RESOURCE_NOT_FOUND, "No session has that id.")
        history = cls(folder, session_id, key)
        try:
            log = history._file.read_bytes()
            whole_lines = log.rfind(b"\n") + 1
            records: list[Record] = _decode_records(log[:whole_lines])
            os.truncate(history._file, whole_lines)
        except (OSError, ValueError) as error:
            raise RpcError(acp.RESOURCE_NOT_FOUND, f"The session's log cannot be read: {error}") from error
        for record in records:
            history._apply(record)
        return history, records + history._close_open_calls()

    def begin(self, prompt: User) -> None:
        """Adds a prompt, after whatever a cut turn left unsaid: providers want each call and prompt answered."""
        self._close_open_calls()
        if self.messages[-1:] == [prompt]:
            return  # A retry.
        if self.messages and not isinstance(self.messages[-1], Assistant):
            self.add(Assistant(INTERRUPTED_TURN))
        self.add(prompt)

    def add(self, record: Record) -> None:
        line = hide_key(msgspec.json.encode(record).decode(), self._key).encode() + b"\n"
        with self._writing(), self._file.open("ab", buffering=0) as log:
            length = log.tell()
            if log.write(line) < len(line):
                log.truncate(length)
                raise OSError("the disk is full")
        self._apply(_decode_record(line))

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"The built-in agent cannot write {self._file} ({error}). Check the disk's space and permissions."
            raise Failure(FailureKind.UNKNOWN, message) from error

    def _close_open_calls(self) -> list[Result]:
        reply = self._last(Assistant)
        if reply is None or not isinstance(asked := self.messages[reply], Assistant):
            return []
        answered = len(self.messages) - reply - 1
        results = [Result(call.id, call.name, INTERRUPTED_CALL, failed=True) for call in asked.calls[answered:]]
        for result in results:
            self.add(result)
        return results

    def _last(self, kind: type[Message]) -> int | None:
        return next((at for at in reversed(range(len(self.messages))) if isinstance(self.messages[at], kind)), None)

    def _apply(self, record: Record) -> None:
        match record:
            case User() | Assistant() | Result():
                self.messages.append(record)
                self.tokens += estimated_tokens(record)
            case Usage():
                self.spent += record
            case Measured():
                self.tokens = record.tokens
            case Summary():
                prompt = next(message for message in reversed(self.messages) if isinstance(message, User))
                if prompt is not self.messages[-1]:
                    prompt = User(prompt.text.removesuffix(CARRY_ON) + CARRY_ON, prompt.images)
                self._replace([User(SUMMARY_REQUEST), Assistant(record.text), prompt])
            case Withdrawn():
                self._replace(self.messages[: self._last(User)])
            case _:
                assert_never(record)

    def _replace(self, messages: list[Message]) -> None:
        self.messages = messages
        self.tokens = sum(map(estimated_tokens, messages))


def estimated_tokens(message: Message) -> int:
    images = len(message.images) if isinstance(message, User) else 0
    calls = len(msgspec.json.encode(message.calls)) if isinstance(message, Assistant) else 0
    return (len(message.text) + calls) // CHARACTERS_PER_TOKEN + images * TOKENS_PER_IMAGE
