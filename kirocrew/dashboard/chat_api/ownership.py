"""The one gate to a slot. A missing slot and one that the caller may not reach are the same refusal."""

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Db, Refusal


def by_name(db: Db, caller: Caller, name: str) -> Slot:
    """Asked before a request's body is read."""
    return _admit(caller, slots.named(db, slots.key_for(name)), name)


def by_name_or_free(db: Db, caller: Caller, name: str) -> Slot | None:
    """For operations in which a free name makes a new slot."""
    slot = slots.named(db, slots.key_for(name))
    return slot and _admit(caller, slot, name)


def by_id(db: Db, caller: Caller, slot_id: SlotId) -> Slot:
    """Asked again inside the transition: the name may mean another slot by now."""
    slot = slots.find(db, slot_id)
    return _admit(caller, slot if slot and slot.closed_at is None else None, slot.name if slot else "")


def listed(caller: Caller) -> tuple[str, tuple[object, ...]]:
    """`Caller.reaches` as a condition on `slots s`, with its values, for lists, search and cleanup."""
    if caller.app is None and caller.slot_id is None:
        return "1", ()
    return "(s.id = ? OR (s.app = ? AND s.session IS NULL))", (caller.slot_id, caller.app)


def _admit(caller: Caller, slot: Slot | None, name: str) -> Slot:
    if slot and caller.reaches(slot.id, slot.app, slot.session):
        return slot
    if caller.is_person:
        raise ApiError(Code.SLOT_NOT_FOUND)
    name = name[: slots.MAX_NAME]
    raise Refusal(Code.SLOT_NOT_FOUND, lambda tx: audit.record(tx, "app_isolation", caller, name, outcome="denied"))
