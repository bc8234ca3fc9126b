"""Linking a chat to a thread, and unlinking it."""

from kirocrew.callers import Caller
from kirocrew.channels import threads
from kirocrew.channels.threads import Thread
from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Tx


def check_linkable(slot: Slot | None) -> Slot:
    if slot is None:
        raise ApiError(Code.SLOT_NOT_FOUND)
    if slot.private or slot.parent_id:
        raise ApiError(Code.CHAT_NOT_LINKABLE)
    return slot


def link(tx: Tx, caller: Caller, slot_id: SlotId, thread: Thread) -> None:
    """A thread has one chat, so the one that it had is unlinked."""
    slot = check_linkable(slots.find(tx, slot_id))
    if (other := slots.linked_to(tx, thread.session)) and other.id != slot.id:
        unlink(tx, caller, other.id)
    chats.link_slot(tx, caller, slot.id, thread.session)


def unlink(tx: Tx, caller: Caller, slot_id: SlotId) -> None:
    """Leaves alone a link to anything but a thread."""
    if threads.of_slot(tx, slot_id):
        chats.link_slot(tx, caller, slot_id, None)


def open_chat(tx: Tx, caller: Caller, thread: Thread) -> Slot:
    slot = chats.create_slot(tx, caller, chats.NewSlot())
    link(tx, caller, slot.id, thread)
    return slots.get(tx, slot.id)
