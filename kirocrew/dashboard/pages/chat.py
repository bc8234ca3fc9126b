"""The page of one chat, open or closed, and the parts of it that load later."""

from typing import Annotated

from aiohttp import web
from msgspec import Meta, Struct

from kirocrew.chat import attachments, rows, slots, views
from kirocrew.chat.events import SlotErased
from kirocrew.chat.model import Slot
from kirocrew.dashboard.pages.shell import fragment, redirect, render
from kirocrew.dashboard.pages.transcript import entries, state
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import to_json

Mid = Annotated[int, Meta(ge=0, le=rows.NEWEST)]

_LAST_CLOSED = f"SELECT id FROM slots WHERE name = ? AND {views.CLOSED} ORDER BY closed_at DESC LIMIT 1"


class Landing(Struct):
    """`at` is the id of the row to land on."""

    at: Mid = 0


class Edge(Struct):
    before: Mid = rows.NEWEST
    after: Mid | None = None


class Drafted(Struct):
    ids: Annotated[str, Meta(pattern=r"\A[0-9]{1,18}(,[0-9]{1,18})*\Z")]


def attach(gateway: Gateway) -> None:
    gateway.events.subscribe(SlotErased, lambda event: gateway.feed.add("slot_erased", {"id": str(event.slot.id)}))


@route("GET", "/chat/{name}", OWNER)
async def open_chat(call: Call, query: Landing) -> web.Response:
    """An open chat. A link to one that has been closed since leads to its closed page."""
    name = slots.key_for(call.request.match_info["name"])
    if slot := slots.named(call.db, name):
        return await _page(call, "chat/open.html", slot, query.at)
    if closed := call.db.value(_LAST_CLOSED, name):
        return _redirect(f"/closed/{closed}", query)
    raise ApiError(Code.SLOT_NOT_FOUND)


@route("GET", "/closed/{id}", OWNER)
async def closed_chat(call: Call, query: Landing) -> web.Response:
    """A closed chat, to read."""
    slot = _by_id(call)
    if slot.closed_at is None:
        return _redirect(f"/chat/{slot.name}", query)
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
    found = entries.by_id(call.gateway, _by_id(call).id, [call.number("mid", Code.NOT_FOUND)])
    if not found:
        raise ApiError(Code.NOT_FOUND)
    return await fragment(call, "chat/call.html", row=found[0])


@route("GET", "/fragments/chats/{id}/attachments/{file}", OWNER)
async def attachment(call: Call) -> web.Response:
    """A file that went with a message, in a closed chat too."""
    file = attachments.read(call.db, _by_id(call).id, call.request.match_info["file"])
    return web.Response(body=file.data, content_type=file.mime, charset="utf-8")


@route("GET", "/fragments/erased-chats", OWNER)
async def erased_chats(call: Call, query: Drafted) -> web.Response:
    """Which of these chats no longer exist, so that the browser can forget its drafts for them."""
    sql = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM slots WHERE id = value AND NOT erased)"
    erased = call.db.column(sql, to_json(query.ids.split(",")))
    return web.Response(text=",".join(erased))


def _redirect(path: str, landing: Landing) -> web.Response:
    return redirect(f"{path}?at={landing.at}" if landing.at else path)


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
