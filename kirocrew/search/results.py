"""A search as its caller sees it: the chats whose titles match, and the rows that do."""

import itertools
from collections.abc import Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.chat import rows
from kirocrew.clock import iso
from kirocrew.dashboard.chat_api import ownership
from kirocrew.gateway import Gateway
from kirocrew.ids import RowId, SlotId
from kirocrew.search import snippets, words
from kirocrew.search.index import Index
from kirocrew.store import Db, Record, to_json

MAX_QUERY = 300
MAX_TITLES = 10


class Query(Struct):
    q: Annotated[str, Meta(max_length=MAX_QUERY, description="Words that must all be in the row. Never syntax.")] = ""
    before: Annotated[int, Meta(ge=0, le=rows.NEWEST, description="The `next` of the page before.")] = rows.NEWEST
    limit: Annotated[int, Meta(ge=1, le=100)] = 20


class FoundChat(Struct):
    """A closed chat is known by its `id`: its name, `slot`, may be another's by now."""

    id: str
    slot: str
    title: list[snippets.Part]
    closed: bool
    url: str


class Hit(Struct):
    """`url` opens the chat at this row."""

    chat: FoundChat
    mid: str
    role: str
    kind: str
    ts: str
    snippet: list[snippets.Part]
    url: str


class Results(Struct):
    """`chats` were found by their titles. `complete` is false while older rows are still being indexed."""

    chats: list[FoundChat]
    hits: list[Hit]
    next: str | None
    complete: bool


class _Chat(Record, frozen=True):
    id: SlotId
    name: str
    title: str
    closed: bool

    def found(self, wanted: list[words.Term]) -> FoundChat:
        url = f"/closed/{self.id}" if self.closed else f"/chat/{self.name}"
        return FoundChat(str(self.id), self.name, snippets.marked(self.title, wanted), self.closed, url)

    def is_titled(self, wanted: list[words.Term]) -> bool:
        folded = words.fold(self.title)
        likely = all(term.words[0] in folded for term in wanted)
        return likely and {term for term, _, _ in words.matches(self.title, wanted)} == set(wanted)


async def search(gateway: Gateway, caller: Caller, query: Query) -> Results:
    wanted = words.terms(query.q)
    if not wanted:
        return Results([], [], None, True)
    slots = await gateway.store.read(_searchable_ids, caller)
    found, complete = await gateway.part(Index).find(words.expression(wanted), slots, query.before, query.limit + 1)
    chats, hits = await gateway.store.read(_shown, caller, wanted, found[: query.limit], query.before == rows.NEWEST)
    return Results(chats, hits, str(found[-2]) if len(found) > query.limit else None, complete)


def _searchable(caller: Caller) -> tuple[str, tuple[object, ...]]:
    """Closed chats are the owner's alone. A sub-agent's slot is hidden, and its result is in its parent's."""
    reach, values = ownership.listed(caller)
    kept = "(closed_at IS NULL OR ?) AND memory_mode = 'persistent' AND parent_id IS NULL AND NOT erased"
    return f"FROM slots s WHERE {reach} AND {kept}", (*values, caller.is_person)


def _searchable_ids(db: Db, caller: Caller) -> set[SlotId]:
    searchable, values = _searchable(caller)
    return msgspec.json.decode(db.value(f"SELECT json_group_array(id) {searchable}", *values), type=set[SlotId])


def _chats(db: Db, caller: Caller, which: str, *values: object) -> Iterator[_Chat]:
    searchable, first = _searchable(caller)
    sql = f"SELECT id, name, iif(title = '', name, title) shown, closed_at IS NOT NULL {searchable} AND {which}"
    return db.each(_Chat, sql, *first, *values)


def _shown(
    db: Db, caller: Caller, wanted: list[words.Term], found: list[RowId], with_titles: bool
) -> tuple[list[FoundChat], list[Hit]]:
    hits = []
    for row in rows.select(db, "id IN (SELECT value FROM json_each(?)) ORDER BY id DESC", to_json(found)):
        for each in _chats(db, caller, "id = ?", row.slot_id):  # Again: it may have been linked or erased meanwhile.
            chat, snippet = each.found(wanted), snippets.around_match(row.content, wanted)
            hits.append(Hit(chat, str(row.id), row.role, row.kind, iso(row.at), snippet, f"{chat.url}?at={row.id}"))
    return _titled(db, caller, wanted) if with_titles else [], hits


def _titled(db: Db, caller: Caller, wanted: list[words.Term]) -> list[FoundChat]:
    """SQLite can fold only ASCII, so it rules out only such titles."""
    which = "(instr(lower(shown), ?) OR length(shown) != length(CAST(shown AS BLOB))) ORDER BY active_at DESC"
    likely = _chats(db, caller, which, max((term.words[0] for term in wanted), key=len))
    titled = (chat.found(wanted) for chat in likely if chat.is_titled(wanted))
    return list(itertools.islice(titled, MAX_TITLES))
