"""The gateway's routes as methods."""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator
from pathlib import Path
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import aiohttp
import msgspec
from msgspec import UNSET, UnsetType

from kirocrew.client import errors
from kirocrew.client.shapes import Event, Note, Receipt, Sent, Slot, Transcript
from kirocrew.client.transport import BROKEN, FIRST_WAIT_SECONDS, Transport

T = TypeVar("T")
MaxAge = float | UnsetType | None


class Client:
    """Use it with `async with`, as an app or with a token.

    An app's `secret` defaults to its file in the data folder, which is read at each login. `url` defaults to
    KIROCREW_URL, else to this machine's KIROCREW_PORT or 5476. A request is retried for `patience` seconds, and is
    carried out once. Give it a `key` of your own to make that hold across runs of your program too.
    """

    def __init__(
        self, app: str = "", *, secret: str = "", token: str = "", url: str = "", patience: float = 60
    ) -> None:
        if not (app or token):
            raise ValueError("give an app's name or a token")
        self._app, self._secret = app, secret.strip()
        url = url or os.environ.get("KIROCREW_URL") or f"http://127.0.0.1:{os.environ.get('KIROCREW_PORT') or 5476}"
        self._transport = Transport(url, token.strip(), self._login if app else None, patience)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    async def request(self, method: str, path: str, body: object = None, *, key: str | None = None) -> Any:
        """Any route under /api/ that apps may call, by its path."""
        if not path.startswith("/api/"):
            raise ValueError(f"{path}: only a request under /api/ can be retried without being carried out twice")
        return await self._call(object, method, path, body, key)

    async def slots(self) -> list[Slot]:
        return await self._call(list[Slot], "GET", "/api/chat/slots")

    async def create_slot(self, name: str = "", *, title: str = "", agent: str = "") -> Slot:
        """Makes a chat, or gives the one that has that name."""
        return await self._call(Slot, "POST", "/api/chat/slots", {"name": name, "title": title, "agent": agent})

    async def read(self, slot: str, *, limit: int = 500, before: int | None = None) -> Transcript:
        return await self._call(Transcript, "GET", f"{_path(slot)}?limit={limit}&before={before or ''}")

    async def close_slot(self, slot: str) -> None:
        await self.request("DELETE", _path(slot))

    async def note(
        self, slot: str, content: str, *, source: str = "", max_age: MaxAge = UNSET, key: str | None = None
    ) -> Note:
        """Shows it to the person, and gives it to the agent with a turn within `max_age` seconds (None: any)."""
        return await self._call(Note, "POST", f"{_path(slot)}/note", _Entry(content, source, max_age), key)

    async def context(
        self, slot: str, content: str, *, source: str = "", max_age: MaxAge = UNSET, key: str | None = None
    ) -> Note:
        """Gives it only to the agent."""
        return await self._call(Note, "POST", f"{_path(slot)}/context", _Entry(content, source, max_age), key)

    async def receipt(self, slot: str, note_id: str) -> Receipt:
        return await self._call(Receipt, "GET", f"{_path(slot)}/notes/{quote(note_id, safe='')}")

    async def send(self, slot: str, message: str, *, key: str | None = None) -> Sent:
        """Returns once the message is on disk. A chat of a free name is made."""
        return await self._call(Sent, "POST", "/api/chat?ws=1", {"slot": slot, "message": message}, key)

    async def stream(self, slot: str, message: str, *, key: str | None = None) -> AsyncGenerator[str, None]:
        """Sends a message and yields the reply's text. The turn goes on if the caller stops reading."""
        async with await self._transport.open("POST", "/api/chat", {"slot": slot, "message": message}, key) as answer:
            if answer.content_type != "text/event-stream":
                if (await answer.json()).get("queued"):
                    raise errors.NotStreamed("The chat is busy, so the message waits in its queue.", "queued")
                raise errors.NotStreamed("The message had already been accepted.", "already_sent")
            row, failure = None, ""
            async for frame in _frames(answer):
                match frame["type"]:
                    case "chunk":
                        yield frame["content"] if row in (None, frame["mid"]) else f"\n\n{frame['content']}"
                        row = frame["mid"]
                    case "retract":  # What was yielded cannot be taken back.
                        yield "\n\n"
                    case "error":
                        failure = frame["content"]
                    case "done" if frame["ending"] == "completed":
                        return
                    case "done":
                        raise errors.TurnFailed(failure, frame["ending"])
        raise errors.NotStreamed("The connection was lost during the reply.", "stream_cut")

    async def stop(self, slot: str) -> None:
        await self.request("POST", f"{_path(slot)}/stop")

    async def resume(self, slot: str) -> None:
        await self.request("POST", f"{_path(slot)}/continue")

    async def approve(self, slot: str, approval_id: str, action: Literal["approved", "rejected"] = "approved") -> None:
        await self.request("POST", f"{_path(slot)}/approve", {"action": action, "request_id": approval_id})

    async def notify(self, text: str, *, title: str = "", key: str | None = None) -> None:
        await self.request("POST", "/api/send-message", {"text": text, "title": title}, key=key)

    async def config(self) -> dict[str, Any]:
        return await self._call(dict[str, Any], "GET", f"{self._app_path}/config")

    async def save_config(self, config: dict[str, Any]) -> None:
        await self.request("PUT", f"{self._app_path}/config", config)

    async def events(self, after: int | None = None) -> AsyncGenerator[Event, None]:
        """Follows the caller's chats, and catches up after a lost connection.

        When what was missed is gone, as after a restart, it yields `resync` and then `slots`: read the chats again.
        """
        while True:
            async with await self._transport.socket(f"/api/ws?after={'' if after is None else after}") as socket:
                async for message in socket:
                    if message.type is aiohttp.WSMsgType.TEXT:
                        event = msgspec.json.decode(message.data, type=Event)
                        after = None if event.type == "resync" else event.n  # A snapshot must follow a resync.
                        yield event
            await asyncio.sleep(FIRST_WAIT_SECONDS)

    @property
    def _app_path(self) -> str:
        return f"/api/apps/{quote(self._app, safe='')}"

    def _login(self) -> tuple[str, str]:
        file = Path(os.environ.get("KIROCREW_HOME") or "~/.kirocrew").expanduser() / "apps" / self._app / ".app_secret"
        try:
            return f"{self._app_path}/token", self._secret or file.read_text().strip()
        except OSError as error:
            message = f"{file}: {error.strerror}. Run `kirocrew app add`, or pass the secret."
            raise errors.AuthFailed(message, "no_app_secret") from None

    async def _call(self, kind: type[T], method: str, path: str, body: object = None, key: str | None = None) -> T:
        return msgspec.json.decode(await (await self._transport.open(method, path, body, key)).read(), type=kind)


class _Entry(msgspec.Struct, rename="camel"):
    content: str
    source: str
    max_age: MaxAge


def _path(slot: str) -> str:
    return f"/api/chat/slots/{quote(slot, safe='') if slot.strip('.') else '_' * len(slot)}"


async def _frames(answer: aiohttp.ClientResponse) -> AsyncIterator[dict[str, Any]]:
    """Up to the stream's end, or to where it broke."""
    rest = b""
    try:
        async for data in answer.content.iter_any():
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                if line.startswith(b"data: {"):
                    yield msgspec.json.decode(line.removeprefix(b"data: "))
    except BROKEN:
        return
