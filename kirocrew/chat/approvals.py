"""Approvals and approval modes: which tool calls go ahead by themselves, and the answers to the rest."""

import secrets
from typing import Any

from kirocrew import audit
from kirocrew.callers import GATEWAY, Caller
from kirocrew.chat import notifications, rows, slots, turns
from kirocrew.chat.events import ApprovalAsked, ApprovalResolved, SlotChanged
from kirocrew.chat.model import Kind, Mode, Role, Slot, Turn
from kirocrew.errors import N_
from kirocrew.ids import ApprovalId, RowId, SlotId, TurnId
from kirocrew.store import Db, Record, Tx, columns

NEEDED = N_("An approval is waiting for you.")
MODE_DROPPED = N_(
    "The app restarted, so this chat asks before every tool call again."
    " To turn Trust back on, choose it under Approvals, beside the message box."
)


class Pending(Record, frozen=True):
    id: ApprovalId
    slot_id: SlotId
    turn_id: TurnId
    row_id: RowId


def pending(db: Db, slot_id: SlotId) -> list[Pending]:
    """Those of the slot and of its sub-agents, which are answered from it."""
    own = db.all(Pending, f"SELECT {columns(Pending)} FROM approvals WHERE slot_id = ? ORDER BY row_id", slot_id)
    return own + [approval for child in slots.children(db, slot_id) for approval in pending(db, child.id)]


def least(*modes: Mode) -> Mode:
    return min(modes, key=list(Mode).index)


def mode_for(tx: Tx, slot: Slot, turn: Turn) -> Mode:
    if tx.settings.agent.dangerously_skip_permissions:
        return Mode.TRUST
    if slot.parent_id is None:
        return turn.mode or slot.mode
    ceiling = slots.root(tx, slot.id).mode  # A sub-agent never has more than its parent has now.
    return least(ceiling, turn.mode or ceiling)


def ask(tx: Tx, turn_id: TurnId, approval_id: ApprovalId, title: str, call: dict[str, Any], reads: bool) -> bool:
    """True if the call may go ahead unasked. Otherwise an `ApprovalResolved` will answer it, or the turn's end."""
    turn = turns.if_open(tx, turn_id)
    if turn is None or turn.stopping:
        return False
    slot = slots.get(tx, turn.slot_id)
    mode = mode_for(tx, slot, turn)
    if mode is Mode.TRUST or (mode is Mode.TRUST_READS and reads):
        audit.record(tx, "approval", GATEWAY, slot.name, status="approved", mode=mode, tool=call.get("tool_kind"))
        return True
    meta = call | {"approval_id": approval_id, "status": "pending"}
    row = rows.add(tx, slot, Role.PERMISSION, title, meta=meta, turn_id=turn_id)
    tx.insert("approvals", id=approval_id, slot_id=slot.id, turn_id=turn_id, row_id=row.id)
    _touch_ancestors(tx, slot)
    tx.emit(ApprovalAsked(slot, approval_id, row))
    if tx.value("SELECT 1 FROM approvals WHERE id = ?", approval_id):  # A reaction may have answered it.
        notifications.about(tx, slot, "approval", NEEDED, title)
    return False


def new_id() -> ApprovalId:
    return ApprovalId(secrets.token_hex(12))


def resolve(tx: Tx, caller: Caller, approval: Pending, status: str) -> None:
    """`status` is `approved`, `rejected` or `cancelled`."""
    slot = slots.get(tx, approval.slot_id)
    tx.run("DELETE FROM approvals WHERE id = ?", approval.id)
    row = rows.change(tx, slot, approval.row_id, status=status, by=str(caller))
    audit.record(tx, "approval", caller, slot.name, status=status, id=approval.id, tool=row.meta.get("tool_kind"))
    _touch_ancestors(tx, slot)
    tx.emit(ApprovalResolved(slot, approval.id, row, status == "approved"))


def cancel_all(tx: Tx, slot_id: SlotId, turn_id: TurnId) -> None:
    for approval in pending(tx, slot_id):
        if approval.turn_id == turn_id:
            resolve(tx, GATEWAY, approval, "cancelled")


def drop_trust(tx: Tx) -> None:
    """At boot, before any turn: no grant made in a chat outlives the process that it was made in."""
    for slot in tx.all(Slot, f"{slots.SELECT} WHERE mode != 'normal'"):
        mode = slot.standing_mode or Mode.NORMAL
        slots.update(tx, slot.id, mode=mode)
        lost = least(mode, slot.mode) is not slot.mode and not tx.settings.agent.dangerously_skip_permissions
        if lost and slot.app is None and slot.closed_at is None:
            rows.add(tx, slot, Role.SYSTEM, MODE_DROPPED, Kind.APPROVAL_MODE_DROPPED, {"mode": slot.mode})


def _touch_ancestors(tx: Tx, slot: Slot) -> None:
    tx.touch(SlotChanged(slot.id))
    if slot.parent_id:
        _touch_ancestors(tx, slots.get(tx, slot.parent_id))
