"""The one way to continue a turn: the Resume button, an app's or an agent's Continue, and both automatic passes."""

from typing import Any

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.chat import approvals, armed, budget, queue, rows, slots, turns
from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Kind, Message, Mode, Role, Slot, Terms, Turn
from kirocrew.chat.origins import RIGHTS, Origin
from kirocrew.dashboard.chat_api import ownership, turn_stop
from kirocrew.dashboard.chat_runner.queue_cycle import open_turn
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Tx

_HEADINGS = {
    None: "[Continue — asked for]",
    "restart": "[Continue — automatic after a restart]",
    "error": "[Continue — automatic after an error]",
}
_INSTRUCTION = "Go on with the original request from where you left off. Do not repeat finished work."


def continue_slot_turn(
    tx: Tx,
    caller: Caller,
    slot_id: SlotId,
    via: str,
    *,
    only_if_interrupted: bool = False,
    automatic: bool = False,
    kind: Kind = Kind.CONTINUE,
) -> Turn:
    """Every refusal comes before the first write, so it leaves no row and costs no budget."""
    slot = ownership.by_id(tx, caller, slot_id)
    last = _continuable(tx, caller, slot)
    assert last.ending
    interrupted = last.ending is not Ending.COMPLETED
    if (only_if_interrupted or automatic) and not interrupted:
        raise ApiError(Code.SLOT_NOT_INTERRUPTED)

    meta: dict[str, Any] = {"sender": str(caller), "via": via}
    cause = armed.cause(last.ending) if automatic else None
    if automatic:
        attempt = budget.next_attempt(tx, slot.id)
        if attempt is None:
            raise ApiError(Code.RESUME_BUDGET_SPENT)
        budget.spend(tx, slot.id)
        meta["autoResume"] = {"cause": cause, "attempt": attempt, "limit": tx.settings.dashboard.resume_retry_limit}
        if last.error_row:
            rows.change(tx, slot, last.error_row, resumed=True, advice="")

    if interrupted and last.origin is Origin.STAGE:
        origin = Origin.STAGE
    else:
        origin = Origin.AUTOMATIC if automatic else Origin.PERSON if caller.is_person else Origin.PROGRAM
    if RIGHTS[origin].resets_budget:
        budget.reset(tx, slot.id)
    if turn_stop.may_restart(caller, slot):
        turn_stop.lift(tx, caller, slot)
    armed.take(tx, slot.id)
    audit.record(tx, "continue", caller, slot.name, via=via)
    message = Message(f"{_HEADINGS[cause]}\n{_INSTRUCTION}", origin, Role.INJECT, kind, meta, _terms(caller, last))
    return open_turn(tx, slot.id, message, last.request_row, attended=caller.is_person)


def _continuable(tx: Tx, caller: Caller, slot: Slot) -> Turn:
    """The slot's last turn, if this caller may continue it now."""
    last = turns.find(tx, slot.last_turn)
    if last and last.ending is None:
        if last.stopping:
            raise ApiError(Code.SLOT_STOPPING)
        if approvals.pending(tx, slot.id):
            raise ApiError(Code.SLOT_APPROVAL_PENDING)
        raise ApiError(Code.SLOT_QUEUE_PENDING if queue.depth(tx, slot.id) else Code.SLOT_RUNNING)
    if slot.stopped and not turn_stop.may_restart(caller, slot):
        raise ApiError(Code.SLOT_STOPPED)
    if slots.children(tx, slot.id):
        raise ApiError(Code.SLOT_SUBAGENTS_RUNNING)
    if last is None:
        raise ApiError(Code.SLOT_EMPTY)
    if not caller.is_person and turns.failed_to_start_twice(tx, slot.id):
        raise ApiError(Code.SESSION_START_REPEAT)
    return last


def _terms(caller: Caller, last: Turn) -> Terms:
    if last.ending is Ending.COMPLETED:
        # The job is over, and its grant with it. Only a person can give its request the chat's own mode.
        return Terms(mode=Mode.NORMAL if last.mode and not caller.is_person else None)
    # After a restart approvals wait for a person, whatever the job declared.
    restarted = last.ending is Ending.GATEWAY_RESTART_INTERRUPTION
    mode = Mode.NORMAL if restarted and last.mode else last.mode
    return Terms(last.job, mode, last.time_limit)
