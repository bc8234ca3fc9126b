"""Tools with which an agent hands work to a mate."""

from collections.abc import Mapping
from typing import Any

from kirocrew.callers import Caller
from kirocrew.crew import mates
from kirocrew.dashboard.chat_api import validators
from kirocrew.gateway import Gateway
from kirocrew.tools.chat import Nothing
from kirocrew.tools.table import own_slot, tool


class Errand(validators.Request):
    mate: mates.MateName
    message: str

    @classmethod
    def check(cls, fields: Mapping[str, Any]) -> None:
        validators.check_text(fields, "message", validators.MAX_NOTE)


@tool(read_only=True)
async def mate_list(gateway: Gateway, caller: Caller, arguments: Nothing) -> dict[str, str] | str:
    """List the mates (standing assistants with chats of their own) that take your messages, and what each does."""
    found = mates.open_to(gateway.db, caller, own_slot(caller))
    return {mate.name: mate.description for mate in found} or "No mate takes messages from this chat."


@tool()
async def mate_send(gateway: Gateway, caller: Caller, arguments: Errand) -> str:
    """Hand work to a mate. It works in its own chat, where the person reads its answer; you do not get one."""
    sent = await gateway.run(mates.send_from_agent, caller, own_slot(caller), arguments.mate, arguments.message)
    return "The message waits in the mate's queue." if sent.queued else "The mate has the message."
