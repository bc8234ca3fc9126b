"""What can happen in a chat. An event's `slot` tells which slot it was, not its latest state."""

from kirocrew.callers import Caller
from kirocrew.chat.endings import Outcome
from kirocrew.chat.model import Row, Slot, Turn
from kirocrew.events import Event
from kirocrew.ids import ApprovalId, RowId, SlotId, TurnId


class SlotChanged(Event, frozen=True):
    """Something in the slot's summary is new."""

    slot_id: SlotId


class WaitingChanged(Event, frozen=True):
    """The slot's queue, held notes or queued context are new."""

    slot_id: SlotId


class Halt(Event, frozen=True):
    """End the slot's agent now. It comes before the commit, and even when the commit fails."""

    slot_id: SlotId
    force: bool = False


class SlotEvent(Event, frozen=True):
    slot: Slot


class SlotTitled(SlotEvent, frozen=True):
    title: str


class SlotStopped(SlotEvent, frozen=True):
    caller: Caller


class SlotClosed(SlotEvent, frozen=True):
    pass


class SlotErased(SlotEvent, frozen=True):
    pass


class SlotLinked(SlotEvent, frozen=True):
    """`slot.session` is the link that it had, `session` the one that it has now."""

    session: str | None


class RowAdded(SlotEvent, frozen=True):
    row: Row


class RowChanged(SlotEvent, frozen=True):
    row: Row
    just_finished: bool


class TextStreamed(SlotEvent, frozen=True):
    """More of an unfinished row, from character `offset`. The one thing that is published before it is stored."""

    turn_id: TurnId
    row_id: RowId
    thought: bool
    content: str
    offset: int
    seq: int


class TurnOpened(SlotEvent, frozen=True):
    turn: Turn


class TurnEnded(SlotEvent, frozen=True):
    """A reaction may open the slot's next turn, which then goes ahead of the queue."""

    turn: Turn
    outcome: Outcome
    resume_armed: bool


class ResumeDropped(SlotEvent, frozen=True):
    """The resume that was armed for this turn will not happen by itself."""

    turn_id: TurnId


class MessageUnqueued(SlotEvent, frozen=True):
    """A queued message was removed without a turn."""

    job: str


class ApprovalAsked(SlotEvent, frozen=True):
    approval_id: ApprovalId
    row: Row


class ApprovalResolved(SlotEvent, frozen=True):
    approval_id: ApprovalId
    row: Row
    approved: bool
