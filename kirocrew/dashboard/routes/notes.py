"""Notes, context entries and their receipts."""

from kirocrew.callers import CallerKind
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.note_expiry import keep_expiring
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, OWNER, Ok, route
from kirocrew.errors import Code
from kirocrew.gateway import Gateway


def attach(gateway: Gateway) -> None:
    gateway.services.append(lambda: keep_expiring(gateway))


@route("POST", "/api/chat/slots/{slot}/note", APPS | {CallerKind.NOTE_TOKEN}, brief=True)
async def post_note(call: Call, body: chats.NoteRequest) -> chats.NoteAccepted:
    """Leaves a note that the person sees and the agent gets with its next turn. It starts no turn."""
    return await call.run(chats.post_note, call.slot.id, body)


@route("POST", "/api/chat/slots/{slot}/context", APPS, brief=True)
async def post_context(call: Call, body: chats.NoteRequest) -> chats.ContextAccepted:
    """Tells the agent something with its next turn, and writes no row."""
    return await call.run(chats.post_context, call.slot.id, body)


@route("GET", "/api/chat/slots/{slot}/notes/{id}", APPS)
async def note_receipt(call: Call) -> chats.Receipt:
    """What has become of each half of a note or context entry."""
    note_id = call.number("id", Code.NOTE_NOT_FOUND)
    return chats.note_receipt(call.db, call.caller, call.slot.id, note_id, call.gateway.clock.now())


@route("DELETE", "/api/chat/slots/{slot}/notes/{id}", OWNER)
async def discard_context(call: Call) -> Ok:
    """Keeps a waiting entry from the agent. A note keeps its row."""
    await call.run(chats.discard_context, call.slot.id, call.number("id", Code.NOTE_NOT_FOUND))
    return Ok()
