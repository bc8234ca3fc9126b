"""Stop: a fact in the store, which everything that could start work unasked must respect."""

from kirocrew import audit
from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import approvals, armed, slots, turns
from kirocrew.chat.events import Halt, SlotStopped
from kirocrew.chat.model import Slot
from kirocrew.dashboard.chat_api import ownership
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx


def stop_slot(tx: Tx, caller: Caller, slot_id: SlotId, force: bool = False) -> None:
    """An open turn ends once its agent has yielded or been ended. With `force`, the agent is not asked first."""
    slot = ownership.by_id(tx, caller, slot_id)
    family = slots.with_sub_agents(tx, slot)
    for member in family:
        tx.signal(Halt(member.id, force))
    # All are marked before anybody hears of it, so that no reaction can start work in one of them.
    for member in family:
        slots.update(tx, member.id, stopped=True)
        tx.run("UPDATE turns SET stopping = 1 WHERE slot_id = ? AND ending IS NULL", member.id)
    audit.record(tx, "stop", caller, slot.name)
    for member in family:
        if turn := turns.open_in(tx, member.id):
            approvals.cancel_all(tx, member.id, turn.id)
        tx.emit(SlotStopped(member, caller))
        armed.drop(tx, member, notify=not caller.is_person)


def cancel_resume(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    """Cancels the countdown, and nothing else: the chat's cron jobs and apps go on."""
    slot = ownership.by_id(tx, caller, slot_id)
    armed.drop(tx, slot, notify=not caller.is_person)
    audit.record(tx, "resume_cancelled", caller, slot.name)


def has_work_to_stop(db: Db, slot_id: SlotId) -> bool:
    return bool(turns.open_in(db, slot_id) or armed.find(db, slot_id) or slots.children(db, slot_id))


def may_restart(caller: Caller, slot: Slot) -> bool:
    """Whose message or Resume ends a Stop, and goes ahead of a paused queue."""
    return caller.is_person or (caller.kind is CallerKind.APP and caller.app == slot.app)


def lift(tx: Tx, caller: Caller, slot: Slot) -> None:
    slots.update(tx, slot.id, stopped=False, paused=slot.paused and not caller.is_person)
