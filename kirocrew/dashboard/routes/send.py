"""Sending a message, with its reply as a stream, and the files that go with one."""

import contextlib
from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.chat import attachments, views
from kirocrew.chat.events import RowAdded, RowChanged, TextStreamed, TurnEnded
from kirocrew.chat.model import Role
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, route
from kirocrew.dashboard.serving.turn_stream import DONE, KEEPALIVE, TurnEvent, TurnStream, open_sse, sse
from kirocrew.store import Tx

_STREAMED_ROWS = {Role.TOOL: "tool_call", Role.PERMISSION: "permission", Role.ERROR: "error"}


class SendQuery(Struct):
    """With `ws`, the answer is JSON at once, and the reply comes over the WebSocket."""

    ws: bool = False


class FileName(Struct):
    name: Annotated[str, Meta(max_length=255)] = "file"


@route("POST", "/api/chat", APPS)
async def send(call: Call, body: chats.SendRequest, query: SendQuery) -> chats.Sent | web.StreamResponse:
    """Sends a message and streams the reply. The turn goes on if the reader hangs up. A busy chat queues it."""
    if query.ws:
        return await call.run(chats.send_message, body)
    stream = TurnStream(call)

    def send_and_follow(tx: Tx, caller: Caller) -> chats.Sent:
        sent = chats.send_message(tx, caller, body)
        stream.turn_id = sent.turn
        return sent

    with stream.listening():
        sent = await call.run(send_and_follow)
        if stream.turn_id is None:
            return sent
        response = await open_sse(call.request, **{"X-Slot": sent.slot})
        with contextlib.suppress(ConnectionError):
            async for batch in stream.batches():
                await response.write(b"".join(map(_frame, batch)) or KEEPALIVE)
            await response.write_eof(DONE)
    return response


@route("POST", "/api/chat/slots/{slot}/attachments", APPS, max_body_bytes=attachments.MAX_IMAGE_BYTES)
async def attach_file(call: Call, body: bytes, query: FileName) -> attachments.Attachment:
    """Stores an image or a text file, sent as the raw body, for a message to name in `attachments`."""
    return await call.run(chats.attach_file, call.slot.id, query.name, body)


@route("GET", "/api/chat/slots/{slot}/attachments/{id}", APPS)
async def read_attachment(call: Call) -> web.Response:
    """The file's bytes."""
    file = attachments.read(call.db, call.slot.id, call.request.match_info["id"])
    return web.Response(
        body=file.data, content_type=file.mime, charset="utf-8" if file.mime == attachments.TEXT else None
    )


def _frame(event: TurnEvent) -> bytes:
    match event:
        case TextStreamed():
            return sse(
                {"type": "thought" if event.thought else "chunk", "content": event.content, "mid": str(event.row_id)}
            )
        case RowAdded(row=row) if row.role in _STREAMED_ROWS:
            return sse({"type": _STREAMED_ROWS[Role(row.role)], "content": row.content, "meta": views.row(row).meta})
        case RowChanged(row=row):
            return sse({"type": "retract", "content": row.content, "mid": str(row.id)})
        case TurnEnded():
            return sse({"type": "done", "content": "", "slot": event.slot.name, "ending": event.outcome.ending})
    return b""
