"""What plans and sub-agents ask of a chat, above all a turn that takes no context and lets no held note past."""

from kirocrew.callers import Caller
from kirocrew.chat import turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.model import Message, Role, Terms, Turn
from kirocrew.chat.origins import Origin
from kirocrew.dashboard.chat_api import ownership, turn_stop
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn, move_queue, open_turn
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Tx


def open_stage(tx: Tx, caller: Caller, slot_id: SlotId, content: str, kind: str, terms: Terms, **meta: object) -> Turn:
    """Refused, before any write, if the slot is running or stopped."""
    slot = ownership.by_id(tx, caller, slot_id)
    if turns.open_in(tx, slot.id):
        raise ApiError(Code.SLOT_RUNNING)
    return open_turn(tx, slot.id, Message(content, Origin.STAGE, Role.INJECT, kind, meta, terms))


def admit_work(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    """Starting a plan or a sub-agent ends a Stop for those whose message would. Anybody else is refused."""
    slot = ownership.by_id(tx, caller, slot_id)
    if (turn := turns.open_in(tx, slot.id)) and turn.stopping:
        raise ApiError(Code.SLOT_STOPPING)
    if turn_stop.may_restart(caller, slot):
        turn_stop.lift(tx, caller, slot)
    elif slot.stopped:
        raise ApiError(Code.SLOT_STOPPED)


def go_on_with_queue(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    """For work that ended a Stop and opened no turn: messages that only the Stop held go ahead."""
    move_queue(tx, ownership.by_id(tx, caller, slot_id).id)


def cut_turn(tx: Tx, caller: Caller, slot_id: SlotId, ending: Ending) -> None:
    """Closes the slot's open turn, if it has one, without waiting for its run."""
    if turn := turns.open_in(tx, ownership.by_id(tx, caller, slot_id).id):
        close_turn(tx, turn.id, Outcome(ending))
