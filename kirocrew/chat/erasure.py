"""Erases a chat for good: out of sight at once, then deleted in pieces, between which other writes go on."""

from kirocrew.chat import slots
from kirocrew.chat.events import SlotErased
from kirocrew.chat.model import Slot
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx

_PIECES = {"transcript": 200, "notes": 1000, "turns": 1000, "attachments": 2}


def begin(tx: Tx, slot: Slot) -> None:
    """For a closed slot. Its sub-agents' slots go with it."""
    for child in tx.all(Slot, f"{slots.SELECT} WHERE parent_id = ? AND NOT erased", slot.id):
        begin(tx, child)
    tx.run("UPDATE slots SET erased = 1, title = '', last_message = '' WHERE id = ?", slot.id)
    tx.run("DELETE FROM notifications WHERE slot_id = ?", slot.id)
    tx.emit(SlotErased(slot))


def next_slot(db: Db) -> SlotId | None:
    slot_id: SlotId | None = db.value("SELECT id FROM slots WHERE erased LIMIT 1")
    return slot_id


def delete_piece(tx: Tx, slot_id: SlotId) -> None:
    for table, piece in _PIECES.items():
        sql = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} WHERE slot_id = ? LIMIT ?)"
        if tx.run(sql, slot_id, piece).rowcount == piece:
            return
    tx.run("DELETE FROM slots WHERE id = ?", slot_id)
