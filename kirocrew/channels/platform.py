"""What a platform's module provides, and the words that it translates to and from."""

import abc
import hashlib
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from typing import ClassVar

import aiohttp
from msgspec import Struct

from kirocrew import tls
from kirocrew.channels.failures import Refused, Unreachable
from kirocrew.channels.splitting import Markup
from kirocrew.channels.threads import Thread
from kirocrew.chat.attachments import MAX_IMAGE_BYTES
from kirocrew.clock import Clock

REQUEST_SECONDS = 30
BUTTONS = {"approved": "Approve", "rejected": "Reject"}
"""By the action that each answers an approval with."""


class Bot(Struct, frozen=True):
    name: str
    invite_url: str = ""


class Place(Struct, frozen=True):
    """A channel in which a thread can be started."""

    id: str
    name: str


class File(Struct, frozen=True):
    name: str
    url: str


class Incoming(Struct, frozen=True):
    """A person's message, in plain text. One at the top of a channel has the thread that would start under it."""

    id: str
    at: float
    thread: Thread
    user: str
    text: str
    direct: bool
    mentions_bot: bool
    files: list[File]


class Press(Struct, frozen=True):
    user: str
    approval_id: str
    action: str


class Ready(Struct, frozen=True):
    """From now on new messages arrive by themselves."""


class Heartbeat(Struct, frozen=True):
    pass


async def _no_acknowledgement() -> None:
    pass


class Delivery(Struct, frozen=True):
    item: Incoming | Press
    acknowledge: Callable[[], Awaitable[object]] = _no_acknowledgement


Signal = Ready | Heartbeat | Delivery


class Post(Struct, frozen=True):
    """One outgoing message, in the platform's markup. `title` names the thread, if this message starts it."""

    thread: Thread
    title: str
    text: str
    approval_id: str | None


def digest(text: str) -> str:
    """Blind to white space at the ends, which a platform may trim."""
    return hashlib.sha256(text.strip().encode()).hexdigest()[:32]


class Platform(abc.ABC):
    """One connection. Its methods wait out rate limits, and raise only Unreachable, Refused or Misconfigured."""

    markup: ClassVar[Markup]
    edit_seconds: ClassVar[float]
    """The pace of streaming edits, over all threads."""
    silence_seconds: ClassVar[float]
    """A socket with no heartbeat for this long is dead."""

    def __init__(self, tokens: Mapping[str, str], api_url: str, clock: Clock) -> None:
        self.tokens, self.api_url, self.clock = tokens, api_url, clock

    @abc.abstractmethod
    def signed_in(self) -> AbstractAsyncContextManager[Bot]:
        """Checks the tokens. Everything else happens inside this."""

    @abc.abstractmethod
    async def listen(self, hear: Callable[[Signal], None]) -> None:
        """Opens the socket, and passes on what it brings, in order, until it closes."""

    @abc.abstractmethod
    async def missed(self, since: float, threads: Collection[Thread], users: Collection[str]) -> list[Incoming]:
        """The messages since then in those threads, in those users' direct messages, and in the bot's channels."""

    @abc.abstractmethod
    async def name_of(self, user: str) -> str: ...

    @abc.abstractmethod
    async def download(self, file: File) -> bytes: ...

    @abc.abstractmethod
    async def places(self) -> list[Place]: ...

    @abc.abstractmethod
    async def start_thread(self, place: str | None, user: str, title: str) -> Thread:
        """In that place or, without one, in the user's direct messages."""

    @abc.abstractmethod
    async def post(self, post: Post, key: str) -> str:
        """Returns the message's id."""

    @abc.abstractmethod
    async def edit(self, message_id: str, post: Post) -> None: ...

    @abc.abstractmethod
    async def find(self, thread: Thread, key: str, text_digest: str, since: float) -> list[str]:
        """The ids of the bot's messages that could be the one that was posted with this key and text."""


async def fetch_file(url: str, headers: Mapping[str, str]) -> bytes:
    """Stops reading just past the largest attachment, which the chat then refuses in its own words."""
    data = bytearray()
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(REQUEST_SECONDS)) as http,
            http.get(url, headers=headers, allow_redirects=False, ssl=tls.context()) as response,
        ):
            if response.status != 200:
                raise (Unreachable if response.status >= 429 else Refused)(f"HTTP {response.status}")
            while len(data) <= MAX_IMAGE_BYTES and not response.content.at_eof():
                data += await response.content.readany()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unreachable(type(error).__name__) from error
    return bytes(data)
