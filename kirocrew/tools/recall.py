"""The tool with which an agent searches and reads the earlier rows of its own chat."""

from typing import Annotated

from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.chat import recall as rules
from kirocrew.chat import rows
from kirocrew.chat.model import Kind, Row
from kirocrew.clock import iso
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Db
from kirocrew.text import clip
from kirocrew.tools.table import own_slot, tool

EXCERPT = 2000
WHOLE_ROW = 40_000

RowNumber = Annotated[int, Meta(ge=0, le=2**53 - 1)]


class Query(validators.Request):
    query: Annotated[str, Meta(max_length=500, description="Words that a row must all hold. Empty matches all.")] = ""
    notes_only: bool = False
    before: Annotated[RowNumber, Meta(description="Only rows older than this id, to page back.")] = 0
    id: Annotated[RowNumber, Meta(description="Read this one row in full.")] = 0
    limit: Annotated[int, Meta(ge=1, le=40)] = 20


class Recalled(Struct, omit_defaults=True):
    id: int
    role: str
    ts: str
    content: str
    source: str | None = None


@tool(read_only=True)
async def recall(gateway: Gateway, caller: Caller, arguments: Query) -> list[Recalled] | str:
    """Search or read this chat's earlier messages and notes, newest first. Long rows are cut unless read by id."""
    slot = ownership.by_id(gateway.db, caller, own_slot(caller))
    if slot.private:
        return "This chat is incognito or temporary, so it is left out of recall."
    return await gateway.store.read(_find, slot.id, arguments) or "Nothing matches."


def _find(db: Db, slot_id: SlotId, query: Query) -> list[Recalled]:
    words = query.query.casefold().split()
    db.connection.create_function("holds_words", 1, lambda text: all(word in text.casefold() for word in words))
    first, last = (query.id, query.id) if query.id else (0, (query.before or rows.NEWEST) - 1)
    found = rows.select(
        db,
        f"slot_id = ? AND id BETWEEN ? AND ? AND {rules.RECALLED} AND (kind = ? OR NOT ?)"
        " AND holds_words(coalesce(json_extract(meta, '$.source'), '') || ' ' || content) ORDER BY id DESC LIMIT ?",
        *(slot_id, first, last, Kind.NOTE, query.notes_only, query.limit),
    )
    return [
        Recalled(
            row.id,
            row.role,
            iso(row.at),
            _excerpt(row, words, WHOLE_ROW if query.id else EXCERPT),
            row.meta.get("source"),
        )
        for row in found
    ]


def _excerpt(row: Row, words: list[str], limit: int) -> str:
    start = row.content.lower().find(words[0]) - limit // 4 if words and len(row.content) > limit else 0
    return clip("…" + row.content[start:] if start > 0 else row.content, limit)
