"""The way on from a context overflow."""

from kirocrew.chat.model import Kind
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, Ok, route


@route("POST", "/api/chat/slots/{slot}/compress", APPS)
async def compress(call: Call) -> Ok:
    """Replaces the agent's memory of the chat with a summary, and continues the interrupted turn."""
    via = "dashboard" if call.caller.is_person else "app"
    await call.run(chats.continue_slot_turn, call.slot.id, via, only_if_interrupted=True, kind=Kind.COMPRESS)
    return Ok()
