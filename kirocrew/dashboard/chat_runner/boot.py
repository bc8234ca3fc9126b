"""What a start does about the last process's unfinished business, before it listens."""

from kirocrew.chat import approvals, armed, erasure, slots, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.model import Slot
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn
from kirocrew.events import Event
from kirocrew.store import Tx


class Booted(Event, frozen=True):
    """Every turn of the last process is closed. A reaction recovers the rest of its own work."""


def recover(tx: Tx) -> None:
    armed.drop_unwanted(tx, notify=True)
    for turn in turns.all_open(tx):
        close_turn(tx, turn.id, Outcome(Ending.GATEWAY_RESTART_INTERRUPTION))
    approvals.drop_trust(tx)
    for slot in tx.all(Slot, f"{slots.SELECT} WHERE memory_mode = 'temporary' AND NOT erased"):
        slots.update(tx, slot.id, closed_at=tx.now)
        erasure.begin(tx, slot)
    tx.emit(Booted())
