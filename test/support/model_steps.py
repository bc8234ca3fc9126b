"""What a reply of the mock model is made of. A plain string is a chunk of text."""

import asyncio
import uuid
from dataclasses import dataclass, field


@dataclass
class Thought:
    text: str


@dataclass
class Call:
    """A tool call. Arguments given as a string are sent as they are, valid JSON or not."""

    name: str
    arguments: dict | str = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:12]}")
    index: int | None = None
    """Its number in a stream of chat completions, when that is not its position."""


@dataclass
class Wait:
    """Sends what came before, then waits for `release`. `abandoned` is set if the client hangs up first."""

    release: asyncio.Event = field(default_factory=asyncio.Event)
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Fail:
    """A failure in the provider's own shape: the HTTP response if nothing was sent yet, else an event in the stream.

    The kinds are server, overloaded, throttled, auth, unknown_model, overflow and quota.
    """

    kind: str
    retry_after: float | str | None = None
    message: str | None = None


class Drop:
    """Resets the connection: before the headers as the first step, in mid-stream as a later one."""


class Unfinished:
    """Ends the stream cleanly, but without its finish marker. A reply that is not streamed is dropped."""


@dataclass
class Finish:
    """Sets how the reply ends (stop, length or refusal) and the usage it reports."""

    reason: str = "stop"
    input_tokens: int = 100
    output_tokens: int = 20
