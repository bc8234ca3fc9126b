"""The page of one chat, open or closed, and the parts of it that load later."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from kirocrew.chat import attachments, rows, slots
from kirocrew.chat.model import Slot
from kirocrew.dashboard.pages.shell import fragment, redirect, render
from kirocrew.dashboard.pages.transcript import entries, state
from kirocrew.dashboard.routes.call import Call
from kirocrew.dashboard.routes.table import OWNER, route
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId

Mid = Annotated[int, Meta(ge=0, le=rows.NEWEST)]


class Landing(Struct):
    """`at` is the id of the row to land on."""

    at: Mid = 0


class Edge(Struct):
    before: Mid = rows.NEWEST
    after: Mid | None = None


@route("GET", "/chat/{slot}", OWNER)
async def open_chat(call: Call, query: Landing) -> web.Response:
    """An open chat."""
    return await _page(call, "chat/open.html", call.slot, query.at)


@route("GET", "/closed/{id}", OWNER)
async def closed_chat(call: Call, query: Landing) -> web.Response:
    """A closed chat, to read."""
    slot = _by_id(call)
    if slot.closed_at is None:
        return redirect(f"/chat/{slot.name}?at={query.at}" if query.at else f"/chat/{slot.name}")
    return await _page(call, "chat/closed.html", slot, query.at)


@route("GET", "/fragments/chats/{id}/rows", OWNER)
async def more_rows(call: Call, query: Edge) -> web.Response:
    """The rows before or after one that the page has."""
    gateway, slot = call.gateway, _by_id(call)
    if query.after is None:
        window = entries.before(gateway, slot.id, query.before)
    else:
        window = entries.after(gateway, slot.id, query.after)
    return await fragment(call, "chat/window.html", window=window, chat_id=slot.id, key=slot.name)


@route("GET", "/fragments/chats/{id}/calls/{mid}", OWNER)
async def tool_call(call: Call) -> web.Response:
    """What a folded tool call holds."""
    found = entries.by_id(call.gateway, _by_id(call).id, {call.number("mid", Code.NOT_FOUND)})
    if not found:
        raise ApiError(Code.NOT_FOUND)
    return await fragment(call, "chat/call.html", row=found[0])


@route("GET", "/fragments/chats/{id}/attachments/{file}", OWNER)
async def attachment(call: Call) -> web.Response:
    """A file that went with a message, in a closed chat too."""
    file = attachments.read(call.db, _by_id(call).id, call.request.match_info["file"])
    return web.Response(body=file.data, content_type=file.mime, charset="utf-8")


def _by_id(call: Call) -> Slot:
    slot = slots.find(call.db, SlotId(call.number("id", Code.SLOT_NOT_FOUND)))
    if slot is None:
        raise ApiError(Code.SLOT_NOT_FOUND)
    return slot


async def _page(call: Call, template: str, slot: Slot, at: int) -> web.Response:
    gateway = call.gateway
    return await render(
        call,
        template,
        window=entries.around(gateway, slot.id, at) if at else entries.before(gateway, slot.id),
        at=at,
        seen=call.db.value("SELECT read_row FROM slots WHERE id = ?", slot.id),
        folder=slot.folder,
        **state.read(gateway, slot.id),
    )
