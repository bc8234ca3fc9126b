"""Rows as the templates take them, a bounded window at a time."""

from typing import Any

import msgspec
from msgspec import Struct

from kirocrew.chat import rows
from kirocrew.chat.attachments import Attachment
from kirocrew.chat.endings import WORDS, Words
from kirocrew.chat.model import Role, Row
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Db, Record

WINDOW_ROWS = 30
WINDOW_CHARACTERS = 100_000

_WORDS = {ending.value: words for ending, words in WORDS.items()}
_CALL_AND_ASK = (
    "FROM transcript call JOIN transcript ask"
    " ON ask.id = (SELECT min(id) FROM transcript WHERE slot_id = call.slot_id AND id > call.id)"
    " WHERE call.id IN (?2, (SELECT max(id) FROM transcript WHERE slot_id = ?1 AND id < ?2))"
    " AND call.role = 'tool' AND ask.role = 'permission'"
)
_ASKED = (
    f"SELECT json_extract(ask.meta, '$.status') {_CALL_AND_ASK} AND call.content = ask.content"
    " AND json_extract(call.meta, '$.tool_call_id', '$.input', '$.diffs')"
    " = json_extract(ask.meta, '$.tool_call_id', '$.input', '$.diffs')"
)


class AutoResume(Struct):
    cause: str
    attempt: int
    limit: int


class Diff(Struct):
    path: str
    old: str
    new: str


class Meta(Struct):
    """What the page shows of a row's meta."""

    sender: str = ""
    cron: str = ""
    attachments: list[Attachment] = []
    source: str = ""
    context: str = ""
    status: str = ""
    tool_kind: str = ""
    approval_id: str = ""
    input: Any = None
    output: str = ""
    diffs: list[Diff] = []
    detail: str = ""
    resumed: bool = False
    auto_resume: AutoResume | None = msgspec.field(default=None, name="autoResume")
    attempt: int = 0
    retry_at: float | None = None
    limit: int = 0
    window_minutes: int = 0
    stage: int = 0
    stages: int = 0
    text: str = ""


class Usage(Record, frozen=True):
    seconds: float
    input_tokens: int
    output_tokens: int
    cost: float


class Entry(Struct):
    """`words` are an error row's, by its ending. The last row of a turn that has ended has the turn's `usage`."""

    id: int
    role: str
    kind: str
    at: float
    unfinished: bool
    content: str
    meta: Meta
    words: Words | None
    usage: Usage | None
    asked: str | None
    """For a tool call and the approval right after it, if the two say the very same: that approval's status."""


class Window(Struct):
    """`previous` is the id of the row before it, or 0. `newer` says that rows follow it."""

    entries: list[Entry]
    previous: int
    newer: bool


def before(gateway: Gateway, slot_id: SlotId, row_id: int = rows.NEWEST) -> Window:
    return _window(gateway, slot_id, _fitting(rows.page(gateway.db, slot_id, WINDOW_ROWS, row_id)[::-1])[::-1])


def after(gateway: Gateway, slot_id: SlotId, row_id: int) -> Window:
    return _window(gateway, slot_id, _fitting(rows.page_after(gateway.db, slot_id, WINDOW_ROWS, row_id)))


def around(gateway: Gateway, slot_id: SlotId, row_id: int) -> Window:
    """That row, with those on either side."""
    above, below = before(gateway, slot_id, row_id), after(gateway, slot_id, row_id - 1)
    return Window(above.entries + below.entries, above.previous, below.newer)


def by_id(gateway: Gateway, slot_id: SlotId, row_ids: list[int]) -> list[Entry]:
    """The first few of those rows."""
    return _entries(gateway, slot_id, rows.page_among(gateway.db, slot_id, row_ids[:WINDOW_ROWS]))


def with_partner(db: Db, slot_id: SlotId, row_id: int) -> set[int]:
    """The rows to draw again when this one changes."""
    return {row_id}.union(*db.run(f"SELECT call.id, ask.id {_CALL_AND_ASK}", slot_id, row_id))


def _fitting(found: list[Row]) -> list[Row]:
    characters = 0
    for count, row in enumerate(found, 1):
        characters += len(row.content)
        if characters > WINDOW_CHARACTERS:
            return found[:count]
    return found


def _window(gateway: Gateway, slot_id: SlotId, found: list[Row]) -> Window:
    if not found:
        return Window([], 0, False)
    db = gateway.db
    previous = db.value("SELECT max(id) FROM transcript WHERE slot_id = ? AND id < ?", slot_id, found[0].id)
    newer = db.value("SELECT 1 FROM transcript WHERE slot_id = ? AND id > ? LIMIT 1", slot_id, found[-1].id)
    return Window(_entries(gateway, slot_id, found), previous or 0, bool(newer))


def _entries(gateway: Gateway, slot_id: SlotId, found: list[Row]) -> list[Entry]:
    streaming = gateway.runner.streaming(slot_id)
    last_of_turn = {row.turn_id: row for row in found if row.turn_id}
    usage = {row.id: _usage(gateway.db, row) for row in last_of_turn.values()}
    return [
        Entry(
            *(row.id, row.role, row.kind, row.at, row.unfinished),
            content=streaming.get(row.id, row.content),
            meta=_meta(row),
            words=_WORDS.get(row.kind) if row.role == Role.ERROR else None,
            usage=usage.get(row.id),
            asked=gateway.db.value(_ASKED, slot_id, row.id) if row.role in (Role.TOOL, Role.PERMISSION) else None,
        )
        for row in found
    ]


def _meta(row: Row) -> Meta:
    try:
        return msgspec.convert(row.meta, Meta)
    except msgspec.ValidationError:  # An imported row may use these names for other things.
        return Meta()


def _usage(db: Db, row: Row) -> Usage | None:
    return db.one(
        Usage,
        "SELECT max(ended_at - opened_at, 0), input_tokens, output_tokens, cost FROM turns"
        " WHERE id = ? AND ending IS NOT NULL AND id IS NOT"
        " (SELECT turn_id FROM transcript WHERE slot_id = ? AND id > ? AND turn_id IS NOT NULL ORDER BY id LIMIT 1)",
        *(row.turn_id, row.slot_id, row.id),
    )
