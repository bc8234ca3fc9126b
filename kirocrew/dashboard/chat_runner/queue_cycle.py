"""The one place that opens a turn and the one that closes it."""

from msgspec.structs import replace

from kirocrew.chat import approvals, armed, context, notes, notifications, queue, rows, slots, spend, turns
from kirocrew.chat.endings import CHOSEN, WORDS, Ending, Outcome
from kirocrew.chat.events import TurnEnded, TurnOpened
from kirocrew.chat.model import Message, Role, Slot, Turn
from kirocrew.chat.origins import RIGHTS, Origin
from kirocrew.errors import ApiError, Code
from kirocrew.ids import RowId, SlotId, TurnId
from kirocrew.redaction import redact
from kirocrew.store import Tx
from kirocrew.text import clip

MAX_DETAIL = 1000


def open_turn(
    tx: Tx, slot_id: SlotId, message: Message, request_row: RowId | None = None, attended: bool = False
) -> Turn:
    """Opens a turn in an idle slot; the runner starts it after the commit. A resume names its original request."""
    slot = slots.get(tx, slot_id)
    if slot.closed_at is not None:
        raise ApiError(Code.SLOT_NOT_FOUND)
    if slot.stopped:
        raise ApiError(Code.SLOT_STOPPED)
    attended = attended or message.origin is Origin.PERSON
    rights = RIGHTS[message.origin]
    armed.drop(tx, slot, notify=not attended)
    if rights.flushes_held_notes:
        notes.flush(tx, slot)

    terms = message.terms
    turn_id = TurnId(
        tx.insert(
            "turns",
            slot_id=slot_id,
            origin=message.origin,
            unattended=not attended,
            job=terms.job,
            mode=terms.mode,
            time_limit=terms.time_limit,
            opened_at=tx.now,
        )
    )
    row = rows.add(tx, slot, message.role, message.content, message.kind, message.meta, turn_id)
    tx.update("turns", turn_id, opening_row=row.id, request_row=request_row or row.id)
    slots.update(tx, slot_id, last_turn=turn_id, mode=slot.standing_mode or slot.mode)
    if not slot.title and message.role is Role.USER:
        slots.retitle(tx, slot, slots.title_from(message.content))
    if rights.claims_context:
        context.claim(tx, slot, turn_id)

    turn = turns.get(tx, turn_id)
    tx.emit(TurnOpened(slot, turn))
    if not attended and (cap := spend.admit_unattended(tx)):
        close_turn(tx, turn_id, Outcome(Ending.SPEND_LIMIT, cap))
    return turn


def close_turn(tx: Tx, turn_id: TurnId, outcome: Outcome) -> None:
    """The first close wins. It settles all that the turn held, then arms a resume or moves the queue on."""
    turn = turns.if_open(tx, turn_id)
    if turn is None:
        return
    if turn.stopping and outcome.ending not in CHOSEN:
        outcome = Outcome(Ending.STOPPED, answered=outcome.answered)
    outcome = replace(outcome, detail=clip(redact(outcome.detail), MAX_DETAIL))
    slot = slots.get(tx, turn.slot_id)
    completed = outcome.ending is Ending.COMPLETED

    rows.finish_all(tx, slot, turn_id)
    approvals.cancel_all(tx, slot.id, turn_id)
    context.settle(tx, slot, turn, delivered=completed)
    error_row = None if completed else _write_error(tx, slot, turn, outcome)
    tx.update("turns", turn_id, ending=outcome.ending, ended_at=tx.now, error_row=error_row, waiting=False)
    last_row = tx.value("SELECT last_row FROM slots WHERE id = ?", slot.id)
    slots.update(tx, slot.id, known_row=last_row if outcome.answered and slot.agent_session else slot.known_row)
    if not notes.must_wait(tx, slot.id):
        notes.flush(tx, slot)

    resume_armed = False
    if armed.wanted(tx, slot, outcome):
        resume_armed = armed.arm(tx, slot, turn_id, outcome)
    elif not completed and outcome.ending not in CHOSEN and not turn.job:
        _notify_failure(tx, slot, outcome)
    tx.emit(TurnEnded(slot, turns.get(tx, turn_id), outcome, resume_armed))
    if completed:
        move_queue(tx, slot.id)


def move_queue(tx: Tx, slot_id: SlotId) -> None:
    """Opens the next queued turn, unless a turn, a failure or a Stop holds the queue."""
    slot = slots.get(tx, slot_id)
    last = turns.find(tx, slot.last_turn)
    if slot.stopped or slot.closed_at is not None or (last and last.ending is not Ending.COMPLETED):
        return
    if message := queue.pop(tx, slot_id):
        open_turn(tx, slot_id, message)


def _write_error(tx: Tx, slot: Slot, turn: Turn, outcome: Outcome) -> RowId:
    meta = {"detail": outcome.detail, "advice": WORDS[outcome.ending].advice}
    return rows.add(tx, slot, Role.ERROR, str(outcome), outcome.ending, meta, turn.id).id


def _notify_failure(tx: Tx, slot: Slot, outcome: Outcome) -> None:
    capped = outcome.ending is Ending.SPEND_LIMIT  # A program that keeps sending meets the cap every time.
    if not (capped and notifications.any_unread(tx, slot_id=slot.id, kind=outcome.ending)):
        notifications.about(tx, slot, outcome.ending, WORDS[outcome.ending].cause, outcome.detail)
