"""The budget of automatic resumes: one stamp each, and at most so many in any window."""

from kirocrew import audit
from kirocrew.callers import GATEWAY
from kirocrew.chat import notifications, rows, slots
from kirocrew.chat.model import Kind, Role, Slot
from kirocrew.errors import N_
from kirocrew.ids import SlotId
from kirocrew.store import Tx

_LONGEST_WINDOW_SECONDS = 24 * 3600

PAUSED = N_("Automatic resume is paused: this chat has used its budget. Press Resume or send a message to go on.")


def next_attempt(tx: Tx, slot_id: SlotId) -> int | None:
    """The number that the next automatic resume has in the window, or None when the budget is spent."""
    settings = tx.settings.dashboard
    stamps = tx.column("SELECT at FROM resume_stamps WHERE slot_id = ?", slot_id)
    if not all(isinstance(stamp, int | float) and stamp <= tx.now for stamp in stamps):
        return None  # With a stamp that cannot be placed, nobody can tell how much is left.
    used = sum(stamp >= tx.now - settings.resume_retry_window_minutes * 60 for stamp in stamps)
    return used + 1 if used < settings.resume_retry_limit else None


def spend(tx: Tx, slot_id: SlotId) -> None:
    tx.run("DELETE FROM resume_stamps WHERE slot_id = ? AND at < ?", slot_id, tx.now - _LONGEST_WINDOW_SECONDS)
    tx.insert("resume_stamps", slot_id=slot_id, at=tx.now)


def reset(tx: Tx, slot_id: SlotId) -> None:
    tx.run("DELETE FROM resume_stamps WHERE slot_id = ?", slot_id)


def announce_spent(tx: Tx, slot: Slot) -> None:
    """Says so once, however many failures follow, until a person acts or a resume is armed again."""
    if slots.get(tx, slot.id).paused:
        return
    limit, window = tx.settings.dashboard.resume_retry_limit, tx.settings.dashboard.resume_retry_window_minutes
    slots.update(tx, slot.id, paused=True)
    rows.add(tx, slot, Role.SYSTEM, PAUSED, Kind.AUTO_RESUME_PAUSED, {"limit": limit, "window_minutes": window})
    notifications.about(tx, slot, Kind.AUTO_RESUME_PAUSED, PAUSED)
    audit.record(tx, Kind.AUTO_RESUME_PAUSED, GATEWAY, slot.name, limit=limit, window_minutes=window)
