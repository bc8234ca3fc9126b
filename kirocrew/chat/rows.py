"""Writes and reads the transcript."""

import contextlib
from typing import Any

import msgspec
from msgspec.structs import replace

from kirocrew.chat.events import RowAdded, RowChanged, SlotChanged
from kirocrew.chat.model import Kind, Role, Row, Slot
from kirocrew.ids import RowId, SlotId, TurnId
from kirocrew.store import Db, Tx, to_json
from kirocrew.text import json_weight

PREVIEW = 200
MAX_PAGE_CHARACTERS = 2_000_000  # More would hold the event loop.
_PER_VALUE = 10  # Decoding one costs as much as this many characters.
NEWEST = RowId(2**63 - 1)

_SELECT = f"SELECT {', '.join(Row.__struct_fields__)} FROM transcript"


def select(db: Db, where: str, *values: object) -> list[Row]:
    return [_row(*stored) for stored in db.run(f"{_SELECT} WHERE {where}", *values)]


def get(db: Db, row_id: RowId) -> Row:
    return select(db, "id = ?", row_id)[0]


def page(db: Db, slot_id: SlotId, limit: int, before: int = NEWEST) -> list[Row]:
    """The newest rows before that one, oldest first."""
    return _page(db, "slot_id = ? AND id < ? ORDER BY id DESC LIMIT ?", slot_id, before, limit)[::-1]


def page_after(db: Db, slot_id: SlotId, limit: int, after: int) -> list[Row]:
    return _page(db, "slot_id = ? AND id > ? ORDER BY id LIMIT ?", slot_id, after, limit)


def page_among(db: Db, slot_id: SlotId, row_ids: list[int]) -> list[Row]:
    return _page(db, "id IN (SELECT value FROM json_each(?)) AND +slot_id = ? ORDER BY id", to_json(row_ids), slot_id)


def _page(db: Db, where: str, *values: object) -> list[Row]:
    """Where the rows are very long, only the first few."""
    found, characters = [], 0
    with contextlib.closing(db.run(f"{_SELECT} WHERE {where}", *values)) as cursor:
        for *head, meta, content in cursor:
            found.append(_row(*head, meta, content))
            characters += json_weight(meta) + _PER_VALUE * meta.count(",") + len(content)
            if characters >= MAX_PAGE_CHARACTERS:
                break
    return found


def any_before(db: Db, row: Row) -> bool:
    return bool(db.value("SELECT 1 FROM transcript WHERE slot_id = ? AND id < ? LIMIT 1", row.slot_id, row.id))


def add(
    tx: Tx,
    slot: Slot,
    role: Role,
    content: str,
    kind: str = "",
    meta: dict[str, Any] | None = None,
    turn_id: TurnId | None = None,
    unfinished: bool = False,
) -> Row:
    meta = meta or {}
    row_id = tx.run(
        "INSERT INTO transcript (slot_id, turn_id, role, kind, at, unfinished, meta, content)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(slot.id, turn_id, role.value, str(kind), tx.now, unfinished, to_json(meta), content),
    ).lastrowid
    row = Row(RowId(row_id or 0), slot.id, turn_id, role, kind, tx.now, unfinished, meta, content)
    tx.run(
        "UPDATE slots SET row_count = row_count + 1, last_row = ?, active_at = ?,"
        " last_message = coalesce(?, last_message) WHERE id = ?",
        *(row_id, tx.now, _preview(row), slot.id),
    )
    tx.touch(SlotChanged(slot.id))
    tx.emit(RowAdded(slot, row))
    return row


def change(
    tx: Tx, slot: Slot, row_id: RowId, *, content: str | None = None, finished: bool = False, **meta: object
) -> Row:
    """Adds to the row's meta, and replaces its text if one is given."""
    old = get(tx, row_id)
    row = replace(
        old,
        content=old.content if content is None else content,
        unfinished=old.unfinished and not finished,
        meta=old.meta | meta,
    )
    tx.run(
        "UPDATE transcript SET content = ?, unfinished = ?, meta = ? WHERE id = ?",
        *(row.content, row.unfinished, to_json(row.meta), row_id),
    )
    if row.role == Role.ASSISTANT and old.unfinished and finished and (preview := _preview(row)):
        tx.run("UPDATE slots SET last_message = ? WHERE id = ?", preview, slot.id)
        tx.touch(SlotChanged(slot.id))
    tx.emit(RowChanged(slot, row, just_finished=old.unfinished and finished))
    return row


def keep_streamed(tx: Tx, row_id: RowId, content: str) -> None:
    """Stores text that clients have already been sent, so there is no event."""
    tx.run("UPDATE transcript SET content = ? WHERE id = ? AND unfinished", content, row_id)


def finish_tool_calls(tx: Tx, slot: Slot, turn_id: TurnId) -> None:
    """Nobody will now learn how the calls that the turn left running came out."""
    for row_id in tx.column("SELECT id FROM transcript WHERE turn_id = ? AND unfinished AND role = 'tool'", turn_id):
        change(tx, slot, row_id, finished=True, status="unknown")


def finish_all(tx: Tx, slot: Slot, turn_id: TurnId) -> None:
    finish_tool_calls(tx, slot, turn_id)
    for row_id in tx.column("SELECT id FROM transcript WHERE turn_id = ? AND unfinished", turn_id):
        change(tx, slot, row_id, finished=True)


def _row(*stored: Any) -> Row:
    row_id, slot_id, turn_id, role, kind, at, unfinished, meta, content = stored
    return Row(row_id, slot_id, turn_id, role, kind, at, bool(unfinished), msgspec.json.decode(meta), content)


def _preview(row: Row) -> str | None:
    said = row.role in (Role.USER, Role.ASSISTANT) or row.kind == Kind.NOTE
    return row.content[:PREVIEW] if said and row.content else None
