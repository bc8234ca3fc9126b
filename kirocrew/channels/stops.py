"""A message can arrive late. One that was written before a Stop must not undo that Stop."""

from kirocrew.channels import threads
from kirocrew.channels.platform import Incoming
from kirocrew.chat.events import SlotStopped
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx


def remember(tx: Tx, event: SlotStopped) -> None:
    """A `!stop` that takes effect in the order of its thread needs no record."""
    thread = threads.of_slot(tx, event.slot.id)
    if thread and not event.caller.name.startswith(f"{thread.platform}:"):
        record(tx, event.slot.id, tx.now)


def record(tx: Tx, slot_id: SlotId, at: float) -> None:
    tx.run("INSERT INTO channel_stops VALUES (?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)", slot_id, at)


def overtook(db: Db, message: Incoming) -> bool:
    """Whether the thread's chat was stopped after this was written, and still is."""
    sql = (
        "SELECT 1 FROM channel_stops JOIN slots ON id = slot_id"
        " WHERE session = ? AND closed_at IS NULL AND stopped AND at >= ?"
    )
    return bool(db.value(sql, message.thread.session, message.at))
