"""Armed resumes: the stored intent to continue a failed turn at a set time."""

from kirocrew.chat import budget, notifications, slots, turns
from kirocrew.chat.endings import Ending, Outcome, resumes
from kirocrew.chat.events import ResumeDropped, SlotChanged
from kirocrew.chat.model import Slot
from kirocrew.errors import N_
from kirocrew.ids import SlotId, TurnId
from kirocrew.store import Db, Record, Tx, columns

MAX_BACKOFF_SECONDS = 600
MAX_JITTER = 0.25

DROPPED = N_("The automatic resume did not happen. Press Resume to go on.")


class Armed(Record, frozen=True):
    slot_id: SlotId
    turn_id: TurnId
    ending: Ending
    attempt: int
    due_at: float


_SELECT = f"SELECT {columns(Armed)} FROM armed_resumes"
# A resume waits for the chat's sub-agents, and then gets their results.
_FREE = "NOT EXISTS (SELECT 1 FROM slots WHERE parent_id = slot_id AND closed_at IS NULL)"


def find(db: Db, slot_id: SlotId) -> Armed | None:
    return db.one(Armed, f"{_SELECT} WHERE slot_id = ?", slot_id)


def due(db: Db, now: float) -> list[Armed]:
    """One whose turn ended after `now` counts too: the clock was set back, and its time means nothing any more."""
    ended_at = "(SELECT ended_at FROM turns WHERE turns.id = turn_id)"
    return db.all(
        Armed, f"{_SELECT} WHERE (due_at <= ? OR {ended_at} > ?) AND {_FREE} ORDER BY due_at, slot_id", now, now
    )


def next_due_at(db: Db) -> float | None:
    due_at: float | None = db.value(f"SELECT min(due_at) FROM armed_resumes WHERE {_FREE}")
    return due_at


def cause(ending: Ending) -> str:
    return "restart" if ending is Ending.GATEWAY_RESTART_INTERRUPTION else "error"


def wanted(tx: Tx, slot: Slot, outcome: Outcome) -> bool:
    """Whether a turn that has just ended so should go on by itself, budget allowing."""
    if not resumes(outcome.ending, tx.settings.dashboard):
        return False
    if slot.app or slot.parent_id or slot.private or slot.stopped or slot.closed_at:
        return False
    if outcome.ending is Ending.USAGE_LIMIT:
        return outcome.retry_after is not None
    if outcome.ending is Ending.TURN_TIMEOUT:
        return outcome.progressed
    return not turns.failed_to_start_twice(tx, slot.id)


def arm(tx: Tx, slot: Slot, turn_id: TurnId, outcome: Outcome) -> bool:
    """Arms a resume or, if the budget is spent, says so."""
    attempt = budget.next_attempt(tx, slot.id)
    if attempt is None:
        budget.announce_spent(tx, slot)
        return False
    slots.update(tx, slot.id, paused=False)  # There is budget again, so spending it anew gets a new notice.
    due_at = tx.now + _wait(tx, outcome, attempt)
    tx.insert("armed_resumes", slot_id=slot.id, turn_id=turn_id, ending=outcome.ending, attempt=attempt, due_at=due_at)
    return True


def take(tx: Tx, slot_id: SlotId) -> Armed | None:
    """Removes it, for a caller that continues its turn."""
    armed = tx.one(Armed, f"DELETE FROM armed_resumes WHERE slot_id = ? RETURNING {columns(Armed)}", slot_id)
    if armed:
        tx.touch(SlotChanged(slot_id))
    return armed


def drop(tx: Tx, slot: Slot, notify: bool) -> None:
    """Removes it, and its turn stays as it ended. Unless a person chose that, they must be told."""
    if armed := take(tx, slot.id):
        if notify:
            notifications.about(tx, slot, "auto_resume_dropped", DROPPED)
        tx.emit(ResumeDropped(slot, armed.turn_id))


def drop_unwanted(tx: Tx, notify: bool) -> None:
    """Drops those that the settings no longer allow."""
    for armed in tx.all(Armed, _SELECT):
        if not resumes(armed.ending, tx.settings.dashboard):
            drop(tx, slots.get(tx, armed.slot_id), notify)


def _wait(tx: Tx, outcome: Outcome, attempt: int) -> float:
    settings = tx.settings.dashboard
    if outcome.ending is Ending.GATEWAY_RESTART_INTERRUPTION:
        return 0  # The boot pass has its own wait.
    if outcome.ending is Ending.USAGE_LIMIT:
        return outcome.retry_after or 0
    backoff = min(settings.resume_backoff_seconds << (attempt - 1), MAX_BACKOFF_SECONDS)
    return max(backoff * (1 + MAX_JITTER * tx.random()), outcome.retry_after or 0)
