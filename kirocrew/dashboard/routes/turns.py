"""Stop, Resume, the queue and approvals."""

from msgspec import Struct

from kirocrew.callers import Caller
from kirocrew.chat.model import Mode
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, Ok, route
from kirocrew.errors import Code
from kirocrew.store import Tx


class StopQuery(Struct):
    force: bool = False


class Continued(Struct):
    ok: bool
    slot: str


class ModeSet(Struct):
    ok: bool
    mode: Mode


@route("POST", "/api/chat/slots/{slot}/stop", APPS)
async def stop(call: Call, query: StopQuery) -> Ok:
    """Stops the chat in whatever phase it is. With `force`, the agent is ended without being asked to yield."""
    await call.run(chats.stop_slot, call.slot.id, query.force)
    return Ok()


@route("POST", "/api/chat/slots/{slot}/continue", APPS)
async def resume(call: Call) -> Continued:
    """Continues the last turn."""

    def go_on(tx: Tx, caller: Caller) -> Continued:
        chats.continue_slot_turn(tx, caller, call.slot.id, "dashboard" if caller.is_person else "app")
        return Continued(True, call.slot.name)

    return await call.run(go_on)


@route("DELETE", "/api/chat/slots/{slot}/resume", APPS)
async def cancel_resume(call: Call) -> Ok:
    """Cancels the countdown to an automatic resume."""
    await call.run(chats.cancel_resume, call.slot.id)
    return Ok()


@route("PATCH", "/api/chat/slots/{slot}/queue/{id}", APPS)
async def edit_queued(call: Call, body: chats.QueueEdit) -> Ok:
    """Changes a message that waits."""
    await call.run(chats.edit_queued, call.slot.id, call.number("id", Code.QUEUE_ITEM_NOT_FOUND), body)
    return Ok()


@route("DELETE", "/api/chat/slots/{slot}/queue/{id}", APPS)
async def remove_queued(call: Call) -> Ok:
    """Removes a message that waits."""
    await call.run(chats.remove_queued, call.slot.id, call.number("id", Code.QUEUE_ITEM_NOT_FOUND))
    return Ok()


@route("POST", "/api/chat/slots/{slot}/approve", APPS, approves=True)
async def approve(call: Call, body: chats.ApprovalAnswer) -> Ok:
    """Answers an approval of the chat or of one of its sub-agents."""
    await call.run(chats.answer_approval, call.slot.id, body)
    return Ok()


@route("POST", "/api/chat/mode", APPS, approves=True)
async def set_mode(call: Call, body: chats.ModeRequest) -> ModeSet:
    """Sets a chat's approval mode, until the gateway restarts."""
    slot = ownership.by_name(call.db, call.caller, body.slot)

    def change(tx: Tx, caller: Caller) -> ModeSet:
        chats.set_mode(tx, caller, slot.id, body.mode)
        return ModeSet(True, body.mode)

    return await call.run(change)
