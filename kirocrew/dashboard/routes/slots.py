"""Listing, reading, making and closing chats."""

import asyncio
import itertools
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from kirocrew.callers import Caller
from kirocrew.chat import rows, views
from kirocrew.chat.model import Slot
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, OWNER, Ok, route
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Tx

MAX_PAGE = 500
CLOSED_AT_ONCE = 50  # Starting thousands together would hold the event loop.
LISTED_ON_THE_LOOP = 1500  # A longer list is read in a thread.


class Page(Struct):
    """`before` is the `next_before` of the page after this one. A page of large rows ends by 2 million characters."""

    limit: Annotated[int, Meta(ge=1)] = MAX_PAGE
    before: Annotated[int, Meta(ge=0, le=rows.NEWEST)] = rows.NEWEST


class Transcript(Struct):
    """A snapshot: the WebSocket's frames after `n` bring it up to date."""

    key: str
    title: str
    running: bool
    messages: list[views.RowView]
    queue: list[views.Queued]
    notes: list[views.WaitingNote]
    total: int
    has_more: bool
    next_before: int | None
    summary: views.Summary
    n: int


class Cleaned(Struct):
    """`keys` were closed or, in a dry run, would be."""

    ok: bool
    archived: int
    keys: list[str]
    failed: list[str]


def transcript(gateway: Gateway, slot: Slot, page: Page) -> Transcript:
    """In one transaction: a commit ends in its thread at any moment, and `running` must agree with the rows."""
    gateway.db.run("BEGIN")
    with gateway.db.connection:
        return _transcript(gateway, slot, page)


def _transcript(gateway: Gateway, slot: Slot, page: Page) -> Transcript:
    db = gateway.db
    shown = rows.page(db, slot.id, min(page.limit, MAX_PAGE), page.before)
    has_more = bool(shown) and rows.any_before(db, shown[0])
    streaming = gateway.runner.streaming(slot.id)
    messages = [views.row(replace(row, content=streaming[row.id]) if row.id in streaming else row) for row in shown]
    summary = views.summary(db, gateway.default_agent, slot.id)
    return Transcript(
        key=slot.name,
        title=summary.title,
        running=summary.running,
        messages=messages,
        queue=views.queued(db, slot.id),
        notes=views.waiting_notes(db, slot.id),
        total=summary.messages,
        has_more=has_more,
        next_before=shown[0].id if has_more else None,
        summary=summary,
        n=gateway.feed.n,
    )


async def summaries(call: Call, which: str = views.LISTED) -> tuple[int, list[views.Summary]]:
    """The number of a frame, and as of then or later the caller's slots, the most recently active first."""
    reach, values = ownership.listed(call.caller)
    n, agent, where = call.gateway.feed.n, call.gateway.default_agent, f"{which} AND {reach} ORDER BY active_at DESC"
    if (call.db.value("SELECT max(id) FROM slots") or 0) <= LISTED_ON_THE_LOOP:
        return n, views.summaries(call.db, agent, where, *values)
    async with call.gateway.lock("long list"):  # Ten side by side would all be encoded in one pass of the event loop.
        return n, await call.gateway.store.read(views.summaries, agent, where, *values)


def _summary(tx: Tx, call: Call, slot_id: SlotId) -> views.Summary:
    """Read in the transition: the next one may erase the slot, or take it from the caller."""
    return views.summary(tx, call.gateway.default_agent, slot_id)


@route("GET", "/api/chat/slots", APPS)
async def list_slots(call: Call) -> list[views.Summary]:
    """The open chats, the most recently active first."""
    return (await summaries(call))[1]


@route("POST", "/api/chat/slots", APPS)
async def create_slot(call: Call, body: chats.NewSlot) -> views.Summary:
    """Makes a chat, or gives the one that has that name."""
    return await call.run(lambda tx, caller: _summary(tx, call, chats.create_slot(tx, caller, body).id))


@route("POST", "/api/chat/slots/cleanup", APPS)
async def clean_up(call: Call, body: chats.CleanupRequest) -> Cleaned:
    """Closes the chats that have been quiet for so many days, except pinned ones and mates'."""
    stale = await call.gateway.store.read(chats.stale_slots, call.caller, body, call.gateway.clock.now())
    if body.dry_run:
        return Cleaned(True, 0, list(stale.values()), [])
    closed, failed = [], []

    async def close(slot_id: SlotId) -> None:
        try:
            if await call.run(chats.close_if_stale, slot_id, body):
                closed.append(stale[slot_id])
        except ApiError:
            failed.append(stale[slot_id])

    left = iter(stale)
    while some := list(itertools.islice(left, CLOSED_AT_ONCE)):
        await asyncio.gather(*map(close, some))
    return Cleaned(True, len(closed), closed, failed)


@route("GET", "/api/chat/slots/{slot}", APPS)
async def read_slot(call: Call, query: Page) -> Transcript:
    """The newest rows, oldest first, 500 at most, with what waits."""
    return transcript(call.gateway, call.slot, query)


@route("PATCH", "/api/chat/slots/{slot}", APPS)
async def update_slot(call: Call, body: chats.SlotEdit) -> views.Summary:
    """Renames or pins a chat or, while it is idle, gives it another agent or folder."""

    def update(tx: Tx, caller: Caller) -> views.Summary:
        chats.update_slot(tx, caller, call.slot.id, body)
        return _summary(tx, call, call.slot.id)

    return await call.run(update)


@route("POST", "/api/chat/slots/{slot}/read", OWNER)
async def mark_read(call: Call) -> Ok:
    """Marks the chat, and the notifications about it, as read."""
    await call.run(chats.mark_read, call.slot.id)
    return Ok()


@route("DELETE", "/api/chat/slots/{slot}", APPS)
async def close_slot(call: Call) -> Ok:
    """Ends the turn, closes the chat and frees its name. The transcript is kept."""
    await call.run(chats.close_slot, call.slot.id)
    return Ok()


@route("GET", "/api/chat/closed", OWNER)
async def list_closed(call: Call) -> list[views.Summary]:
    """The closed chats."""
    return (await summaries(call, views.CLOSED))[1]


@route("GET", "/api/chat/closed/{id}", OWNER)
async def read_closed(call: Call, query: Page) -> Transcript:
    """A closed chat's rows."""
    return transcript(
        call.gateway, chats.closed_slot(call.db, call.caller, call.number("id", Code.SLOT_NOT_FOUND)), query
    )


@route("POST", "/api/chat/closed/{id}/reopen", OWNER)
async def reopen_slot(call: Call) -> views.Summary:
    """Opens it again, under its old name if that is free."""
    slot_id = call.number("id", Code.SLOT_NOT_FOUND)
    return await call.run(lambda tx, caller: _summary(tx, call, chats.reopen_slot(tx, caller, slot_id).id))


@route("DELETE", "/api/chat/closed/{id}", OWNER)
async def erase_slot(call: Call) -> Ok:
    """Erases a closed chat for good."""
    await call.run(chats.erase_slot, call.number("id", Code.SLOT_NOT_FOUND))
    await call.gateway.finish_erasing()
    return Ok()
