"""Opening a plan's stage or a synthesis: a turn that takes no context and lets no held note past."""

from kirocrew.callers import Caller
from kirocrew.chat import turns
from kirocrew.chat.model import Message, Role, Terms, Turn
from kirocrew.chat.origins import Origin
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.chat_runner.queue_cycle import open_turn
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Tx


def open_stage(tx: Tx, caller: Caller, slot_id: SlotId, content: str, kind: str, terms: Terms, **meta: object) -> Turn:
    """Refused, before any write, if the slot is running or stopped."""
    slot = ownership.by_id(tx, caller, slot_id)
    if turns.open_in(tx, slot.id):
        raise ApiError(Code.SLOT_RUNNING)
    return open_turn(tx, slot.id, Message(content, Origin.STAGE, Role.INJECT, kind, meta, terms))
