"""A note's visible half: written at once, or held until the work that it must not reach has ended."""

from msgspec import Struct

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.chat import context, rows
from kirocrew.chat.events import WaitingChanged
from kirocrew.chat.model import Kind, Role, Slot
from kirocrew.errors import ApiError, Code
from kirocrew.ids import NoteId, SlotId
from kirocrew.store import Db, Tx

MAX_HELD_PER_TURN = 10


class Accepted(Struct, frozen=True):
    id: NoteId
    held: bool
    skipped: bool
    pending: int


def accept(tx: Tx, slot: Slot, entry: context.Entry) -> Accepted:
    held = must_wait(tx, slot.id)
    if held and _held_for_this_turn(tx, slot) >= MAX_HELD_PER_TURN:
        raise ApiError(Code.DEFERRED_NOTES_FULL)
    pending, full = context.room(tx, slot.id, entry.source)
    state = "skipped" if full else "held" if held else "queued"
    note_id = context.insert(tx, slot, entry, "held" if held else "shown", state)
    if not held:
        _show(tx, slot, note_id, entry.source, entry.app, entry.content, state)
    return Accepted(note_id, held, bool(full), pending + (not full))


def must_wait(db: Db, slot_id: SlotId) -> bool:
    return bool(
        db.value(
            "SELECT EXISTS (SELECT 1 FROM turns WHERE slot_id = ? AND ending IS NULL)"
            " OR EXISTS (SELECT 1 FROM note_holds WHERE slot_id = ?)",
            *(slot_id, slot_id),
        )
    )


def hold(tx: Tx, slot_id: SlotId, holder: str) -> None:
    """Keeps notes held between turns too, until `release`."""
    tx.run("INSERT OR IGNORE INTO note_holds VALUES (?, ?)", slot_id, holder)


def release(tx: Tx, slot: Slot, holder: str) -> None:
    tx.run("DELETE FROM note_holds WHERE slot_id = ? AND holder = ?", slot.id, holder)
    if not must_wait(tx, slot.id):
        flush(tx, slot)


def flush(tx: Tx, slot: Slot) -> None:
    """Writes the held notes, in order. One whose time ran out still gets its row."""
    held = tx.run(
        "SELECT id, source, app, content, context FROM notes WHERE slot_id = ? AND visible = 'held' ORDER BY id",
        slot.id,
    ).fetchall()
    for note_id, source, app, content, state in held:
        state = "queued" if state == "held" else state
        tx.run(
            "UPDATE notes SET visible = 'shown', context = ?, turn_id = NULL, content = ? WHERE id = ?",
            *(state, content if state == "queued" else "", note_id),
        )
        _show(tx, slot, note_id, source, app, content, state)
        tx.touch(WaitingChanged(slot.id))


def leave_session(tx: Tx, slot: Slot, caller: Caller) -> None:
    """Keeps what was meant for the slot's old session out of its new one."""
    for note in context.waiting(tx, slot.id):
        if note.visible == "held" or note.app is not None:
            visible = "dropped" if note.visible == "held" else note.visible
            tx.update("notes", note.id, visible=visible, context="dropped", content="")
            audit.record(
                tx, "app_isolation", caller, slot.name, outcome="dropped", note=str(note.id), source=note.source
            )
            context.show_state(tx, slot, note.row_id, "dropped")
    tx.touch(WaitingChanged(slot.id))
    if slot.app:
        tx.run("DELETE FROM skipped_notes WHERE slot_id = ?", slot.id)
    tx.update("slots", slot.id, sealed=True)  # An imported chat may hold an app's notes too.


def _held_for_this_turn(db: Db, slot: Slot) -> int:
    return int(
        db.value(
            "SELECT count(*) FROM notes WHERE slot_id = ? AND visible = 'held' AND turn_id IS ?",
            *(slot.id, slot.last_turn),
        )
    )


def _show(tx: Tx, slot: Slot, note_id: NoteId, source: str, app: str | None, content: str, state: str) -> None:
    meta = {"source": source, "note": str(note_id), "context": state} | ({"app": app} if app else {})
    row = rows.add(tx, slot, Role.INJECT, content, Kind.NOTE, meta)
    if state == "queued":
        tx.run("UPDATE notes SET row_id = ? WHERE id = ?", row.id, note_id)
    elif state == "skipped":
        context.count_skipped(tx, slot.id, source)
