"""Sending a message: it opens a turn, or waits in the queue."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from kirocrew.callers import Caller
from kirocrew.chat import armed, attachments, budget, queue, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.model import Message, Terms
from kirocrew.chat.origins import RIGHTS, Origin
from kirocrew.dashboard.chat_api import ownership, slot_lifecycle, turn_stop, validators
from kirocrew.dashboard.chat_runner.queue_cycle import close_turn, open_turn
from kirocrew.ids import SlotId, TurnId
from kirocrew.store import Tx

Text = Annotated[str, Meta(min_length=1, max_length=validators.MAX_MESSAGE)]
AttachmentIds = Annotated[list[str], Meta(max_length=attachments.MAX_PER_MESSAGE)]


class SendRequest(validators.Request):
    """An unknown or absent `slot` is made. `attachments` are ids from the slot's attachments route."""

    message: Text
    slot: slot_lifecycle.Name = ""
    agent: slot_lifecycle.Name = ""
    attachments: AttachmentIds = []

    names_slot = "slot"
    makes_slot = True

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "message", validators.MAX_MESSAGE)


class QueueEdit(validators.Request):
    content: Text

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "content", validators.MAX_MESSAGE)


class Sent(Struct, omit_defaults=True):
    """The message opened `turn`, or is `queued` under `id`."""

    ok: bool
    slot: str
    turn: TurnId | None = None
    queued: bool = False
    id: str | None = None


def send_message(tx: Tx, caller: Caller, request: SendRequest) -> Sent:
    slot = slot_lifecycle.create_slot(tx, caller, slot_lifecycle.NewSlot(name=request.slot, agent=request.agent))
    agent = slot_lifecycle.checked_agent(tx, request.agent)
    if agent and not turns.open_in(tx, slot.id):
        slot_lifecycle.update_slot(tx, caller, slot.id, slot_lifecycle.SlotEdit(agent=agent))
    return send_to_slot(tx, caller, slot.id, request.message, request.attachments)


def send_to_slot(
    tx: Tx,
    caller: Caller,
    /,
    slot_id: SlotId,
    content: str,
    attachment_ids: list[str] | None = None,
    terms: Terms = Terms(),  # noqa: B008 - frozen
    **meta: object,
) -> Sent:
    """`meta` goes on the message's row, beside `sender`."""
    slot = ownership.by_id(tx, caller, slot_id)
    if attachment_ids:
        meta["attachments"] = msgspec.to_builtins(attachments.for_message(tx, slot.id, attachment_ids))
    origin = Origin.PERSON if caller.is_person else Origin.PROGRAM
    message = Message(content, origin, meta={"sender": str(caller), **meta}, terms=terms)
    if RIGHTS[origin].resets_budget:
        budget.reset(tx, slot.id)

    turn = turns.open_in(tx, slot.id)
    if turn_stop.may_restart(caller, slot):
        if turn and turn.stopping:  # The message goes ahead without waiting for the agent to yield.
            close_turn(tx, turn.id, Outcome(Ending.STOPPED))
            turn = None
        turn_stop.lift(tx, caller, slot)
        waits = turn is not None
    else:
        waits = bool(turn or slot.stopped or queue.depth(tx, slot.id) or armed.find(tx, slot.id))
    if waits:
        return Sent(True, slot.name, queued=True, id=str(queue.push(tx, slot.id, message)))
    return Sent(True, slot.name, open_turn(tx, slot.id, message).id)


def edit_queued(tx: Tx, caller: Caller, slot_id: SlotId, item_id: int, request: QueueEdit) -> None:
    queue.edit(tx, ownership.by_id(tx, caller, slot_id), item_id, request.content, caller)


def remove_queued(tx: Tx, caller: Caller, slot_id: SlotId, item_id: int) -> None:
    queue.remove(tx, ownership.by_id(tx, caller, slot_id), item_id)


def attach_file(tx: Tx, caller: Caller, slot_id: SlotId, name: str, data: bytes) -> attachments.Attachment:
    return attachments.add(tx, ownership.by_id(tx, caller, slot_id).id, name, data)
