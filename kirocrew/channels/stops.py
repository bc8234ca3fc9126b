"""A message can arrive late. One that was written before a Stop made elsewhere must not undo that Stop."""

from kirocrew.channels import threads
from kirocrew.channels.platform import Incoming
from kirocrew.chat.events import SlotStopped
from kirocrew.store import Db, Tx


def remember(tx: Tx, event: SlotStopped) -> None:
    """A `!stop` needs no record, since the thread's own messages take effect in order."""
    thread = threads.of_slot(tx, event.slot.id)
    if thread and not event.caller.name.startswith(f"{thread.platform}:"):
        tx.run("REPLACE INTO channel_stops VALUES (?, ?)", event.slot.id, tx.now)


def overtook(db: Db, message: Incoming) -> bool:
    """Whether the thread's chat was stopped after this was written, and still is."""
    sql = (
        "SELECT 1 FROM channel_stops JOIN slots ON id = slot_id"
        " WHERE session = ? AND closed_at IS NULL AND stopped AND at > ?"
    )
    return bool(db.value(sql, message.thread.session, message.at))
