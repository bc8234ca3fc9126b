"""Answering an approval, and choosing a chat's approval mode."""

from typing import Literal

from kirocrew import audit
from kirocrew.callers import Caller, CallerKind
from kirocrew.chat import approvals, slots
from kirocrew.chat.model import Mode, Slot
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Tx


class ApprovalAnswer(validators.Request):
    """`trust` and `trust_reads` approve the call and set that mode. `request_mid`, if given, must be its row's id."""

    action: Literal["approved", "rejected", "trust", "trust_reads"]
    request_id: str
    request_mid: str = ""


class ModeRequest(validators.Request):
    mode: Mode
    slot: str

    names_slot = "slot"


def answer_approval(tx: Tx, caller: Caller, slot_id: SlotId, answer: ApprovalAnswer) -> None:
    """The first answer wins; any later one finds nothing waiting."""
    slot = _as_approver(tx, caller, slot_id)
    approval = next((each for each in approvals.pending(tx, slot.id) if each.id == answer.request_id), None)
    if approval is None or answer.request_mid not in ("", str(approval.row_id)):
        raise ApiError(Code.APPROVAL_NOT_FOUND)
    approvals.resolve(tx, caller, approval, "rejected" if answer.action == "rejected" else "approved")
    if answer.action in (Mode.TRUST, Mode.TRUST_READS):
        set_mode(tx, caller, slot.id, Mode(answer.action))


def set_mode(tx: Tx, caller: Caller, slot_id: SlotId, mode: Mode) -> None:
    slot = _as_approver(tx, caller, slot_id)
    slots.update(tx, slot.id, mode=mode)
    # What is chosen in the chat now goes before what a job declared for the open turn.
    tx.run("UPDATE turns SET mode = NULL WHERE slot_id = ? AND ending IS NULL", slot.id)
    audit.record(tx, "approval_mode", caller, slot.name, mode=mode)
    if mode is Mode.TRUST:
        for approval in approvals.pending(tx, slot.id):
            approvals.resolve(tx, caller, approval, "approved")


def _as_approver(tx: Tx, caller: Caller, slot_id: SlotId) -> Slot:
    slot = ownership.by_id(tx, caller, slot_id)
    if caller.kind not in (CallerKind.PERSON, CallerKind.APP):
        raise ApiError(Code.SESSION_APPROVAL_NOT_GRANTED)
    return ownership.by_id(tx, caller, slots.root(tx, slot.id).id)  # A sub-agent has no mode of its own.
