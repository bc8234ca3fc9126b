"""Tools that act on the agent's own chat."""

from collections.abc import Mapping
from typing import Annotated, Any

from msgspec import Meta
from msgspec.structs import replace

from kirocrew.callers import Caller
from kirocrew.chat import notifications, slots
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.gateway import Gateway
from kirocrew.store import Tx
from kirocrew.tools.table import own_slot, tool

MAX_NOTIFICATION = 2000


class Nothing(validators.Request):
    pass


class Note(validators.Request):
    content: str

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "content", validators.MAX_NOTE)


class Notice(validators.Request):
    text: Annotated[str, Meta(min_length=1, max_length=MAX_NOTIFICATION)]


@tool(asks=False)
async def note(gateway: Gateway, caller: Caller, arguments: Note) -> chats.NoteAccepted:
    """Leave a note in this chat. The person sees it when this turn ends, and you get it with your next turn.

    A sub-agent's note goes to the chat that it works for.
    """

    def post(tx: Tx) -> chats.NoteAccepted:
        slot = ownership.by_id(tx, caller, own_slot(caller))
        chat = slots.root(tx, slot.id)
        request = chats.NoteRequest(arguments.content, "sub-agent" if slot.parent_id else "agent")
        return chats.post_note(tx, replace(caller, slot_id=chat.id), chat.id, request)

    return await gateway.run(post)


@tool(asks=False)
async def notify(gateway: Gateway, caller: Caller, arguments: Notice) -> str:
    """Send the person a notification now. Use it for what cannot wait until they next read this chat."""

    def announce(tx: Tx) -> None:
        slot = ownership.by_id(tx, caller, own_slot(caller))
        notifications.about(tx, slot, "message", "", arguments.text, source="agent")

    await gateway.run(announce)
    return "The person has been notified."


@tool()
async def session_retry(gateway: Gateway, caller: Caller, arguments: Nothing) -> str:
    """Resume this chat's last turn if it was interrupted. Refused while a turn runs, or after a person's Stop."""
    await gateway.run(chats.continue_slot_turn, caller, own_slot(caller), "session_retry", only_if_interrupted=True)
    return "The turn has been resumed."


@tool()
async def session_continue(gateway: Gateway, caller: Caller, arguments: Nothing) -> str:
    """Start one more turn on this chat's last request. Refused while a turn runs, or after a person's Stop."""
    await gateway.run(chats.continue_slot_turn, caller, own_slot(caller), "session_continue")
    return "A new turn has started."
