"""Context entries: what the agent is told before a turn's message. Claimed is not delivered; only `completed` is."""

from msgspec import Struct

from kirocrew.chat import rows
from kirocrew.chat.events import WaitingChanged
from kirocrew.chat.model import Slot, Turn
from kirocrew.errors import ApiError, Code
from kirocrew.ids import NoteId, RowId, SlotId, TurnId
from kirocrew.store import Db, Record, Tx, columns

MAX_PER_SOURCE = 10
MAX_PER_SLOT = 50
MAX_CHARACTERS_PER_TURN = 80_000

_LIVE = "notes INDEXED BY live_notes WHERE slot_id = ? AND context IN ('held', 'queued')"
_UNCLAIMED = "(context = 'held' OR (context = 'queued' AND turn_id IS NULL))"


class Entry(Struct, frozen=True):
    content: str
    source: str
    app: str | None
    expires_at: float | None


class Stored(Record, frozen=True):
    id: NoteId
    source: str
    app: str | None
    visible: str
    context: str
    turn_id: TurnId | None
    row_id: RowId | None
    at: float
    expires_at: float | None
    content: str


def room(tx: Tx, slot_id: SlotId, source: str) -> tuple[int, Code | None]:
    """How many entries are live, and the cap that one more from this source would pass."""
    total, same = tx.run(
        f"SELECT count(*), total(source = ?) FROM {_LIVE} AND coalesce(expires_at > ?, 1)", source, slot_id, tx.now
    ).fetchone()
    if same >= MAX_PER_SOURCE:
        return total, Code.CAPACITY_REACHED
    return total, Code.CONTEXT_NOT_QUEUED if total >= MAX_PER_SLOT else None


def insert(tx: Tx, slot: Slot, entry: Entry, visible: str, state: str) -> NoteId:
    waits = visible == "held" or state == "queued"
    if waits:
        expire(tx, slot)
        tx.touch(WaitingChanged(slot.id))
    note_id = tx.insert(
        "notes",
        slot_id=slot.id,
        source=entry.source,
        app=entry.app,
        visible=visible,
        context=state,
        turn_id=slot.last_turn if visible == "held" else None,
        at=tx.now,
        expires_at=entry.expires_at,
        content=entry.content if waits else "",
    )
    return NoteId(note_id)


def accept(tx: Tx, slot: Slot, entry: Entry) -> tuple[NoteId, int]:
    """An entry with no visible half: its id, and how many are now live."""
    pending, full = room(tx, slot.id, entry.source)
    if full:
        raise ApiError(full)
    return insert(tx, slot, entry, "none", "queued"), pending + 1


def count_skipped(tx: Tx, slot_id: SlotId, source: str) -> None:
    tx.run("INSERT INTO skipped_notes VALUES (?, ?, 1, 0) ON CONFLICT DO UPDATE SET count = count + 1", slot_id, source)


def find(db: Db, slot_id: SlotId, note_id: int) -> Stored | None:
    return db.one(Stored, f"SELECT {columns(Stored)} FROM notes WHERE id = ? AND slot_id = ?", note_id, slot_id)


def waiting(db: Db, slot_id: SlotId) -> list[Stored]:
    """The held notes and the entries that the agent is still to get, oldest first."""
    return db.all(
        Stored,
        f"SELECT {columns(Stored)} FROM {_LIVE} AND visible != 'held' UNION ALL"
        f" SELECT {columns(Stored)} FROM notes WHERE slot_id = ? AND visible = 'held' ORDER BY id",
        *(slot_id, slot_id),
    )


def claim(tx: Tx, slot: Slot, turn_id: TurnId) -> None:
    expire(tx, slot)
    characters = 0
    for entry in waiting(tx, slot.id):
        if characters and characters + len(entry.content) > MAX_CHARACTERS_PER_TURN:
            break
        characters += len(entry.content)
        tx.run("UPDATE notes SET turn_id = ? WHERE id = ?", turn_id, entry.id)
    tx.run("UPDATE skipped_notes SET claimed = count WHERE slot_id = ?", slot.id)


def claimed(db: Db, turn: Turn) -> list[Stored]:
    sql = f"SELECT {columns(Stored)} FROM {_LIVE} AND context = 'queued' AND turn_id = ? ORDER BY id"
    return db.all(Stored, sql, turn.slot_id, turn.id)


def claimed_skips(db: Db, slot_id: SlotId) -> dict[str, int]:
    return dict(db.run("SELECT source, claimed FROM skipped_notes WHERE slot_id = ? AND claimed > 0", slot_id))


def settle(tx: Tx, slot: Slot, turn: Turn, delivered: bool) -> None:
    """Ends the turn's claims: they were delivered, or they go back to wait for the next turn."""
    for entry in claimed(tx, turn):
        if delivered:
            _retire(tx, slot, entry.id, "delivered")
        else:
            tx.run("UPDATE notes SET turn_id = NULL WHERE id = ?", entry.id)
    tx.run("UPDATE skipped_notes SET count = count - claimed * ?, claimed = 0 WHERE slot_id = ?", delivered, slot.id)
    tx.run("DELETE FROM skipped_notes WHERE slot_id = ? AND count = 0", slot.id)


def discard(tx: Tx, slot: Slot, note_id: int) -> None:
    """The agent will not get this entry. A held note still gets its row."""
    entry = find(tx, slot.id, note_id)
    if entry is None or entry.context not in ("held", "queued"):
        raise ApiError(Code.NOTE_NOT_FOUND)
    _retire(tx, slot, entry.id, "dropped")


def show_state(tx: Tx, slot: Slot, row_id: RowId | None, state: str) -> None:
    """A note's row says whether the agent has had it."""
    if row_id is not None:
        rows.change(tx, slot, row_id, context=state)


def next_expiry(db: Db) -> tuple[SlotId, float] | None:
    """The slot whose entry is the first to run out of time, and when."""
    found = db.run(
        "SELECT slot_id, expires_at FROM notes INDEXED BY expiring_notes JOIN slots ON slots.id = slot_id"
        f" WHERE expires_at IS NOT NULL AND {_UNCLAIMED} AND NOT erased ORDER BY expires_at LIMIT 1"
    ).fetchall()
    return found[0] if found else None


def expire(tx: Tx, slot: Slot) -> None:
    for note_id in tx.column(f"SELECT id FROM {_LIVE} AND expires_at <= ? AND {_UNCLAIMED}", slot.id, tx.now):
        _retire(tx, slot, note_id, "expired")


def _retire(tx: Tx, slot: Slot, note_id: NoteId, state: str) -> None:
    row_id = tx.value(
        "UPDATE notes SET context = ?, content = iif(visible = 'held', content, '') WHERE id = ? RETURNING row_id",
        *(state, note_id),
    )
    show_state(tx, slot, row_id, state)
    tx.touch(WaitingChanged(slot.id))
