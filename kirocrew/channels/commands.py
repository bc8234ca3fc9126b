"""The commands that an allowed user can type in a thread."""

import re
from collections.abc import Callable
from typing import NamedTuple

from kirocrew.callers import Caller
from kirocrew.channels import links, wording
from kirocrew.channels.threads import Thread
from kirocrew.chat import slots, turns, views
from kirocrew.chat.model import Slot
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.store import Tx

HELP = """\
`!stop` stops this chat, and anything that would resume it
`!resume` goes on with its last turn
`!status` says what it is doing
`!new` starts a new chat here; any text after it is the first message
`!link NAME` links the chat of that name here, and `!unlink` ends the link
`!help` shows this list"""
LINKING = "new", "link", "unlink"
NO_CHAT = "No chat is linked here. Write a message to start one, or send `!link NAME`."

_COMMAND = re.compile(r"`?! ?([a-z]+)`?[.,!?]*(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_STATES = {
    views.State.IDLE: "is idle",
    views.State.WAITING: "is waiting for its turn to run",
    views.State.WORKING: "is working",
    views.State.NEEDS_APPROVAL: "is waiting for an approval",
    views.State.STOPPING: "is stopping",
    views.State.STOPPED: "is stopped",
    views.State.RESUMING: "will resume automatically",
    views.State.PAUSED: "has used up its automatic resumes",
    views.State.FAILED: "did not finish its last turn",
}


class Command(NamedTuple):
    name: str
    rest: str


def parse(text: str) -> Command | None:
    """Forgives what a phone's keyboard adds. An unknown word alone is a mistyped command, and starts no turn."""
    found = _COMMAND.fullmatch(text.strip())
    if found is None:
        return None
    command = Command(found[1].lower(), found[2] or "")
    return command if command.name in (*_ON_A_CHAT, "new", "link", "help", "pair") or not command.rest else None


def name_in(text: str) -> str | None:
    command = parse(text)
    return command.name if command else None


def run(tx: Tx, caller: Caller, thread: Thread, command: Command) -> str | None:
    """Returns the reply, unless the chat itself will post what happened."""
    if command.name == "new":
        links.open_chat(tx, caller, thread)
        return None if command.rest else "A new chat starts here."
    if command.name == "link":
        slot = slots.named(tx, slots.key_for(command.rest))
        if slot is None:
            return "No open chat has that name. A chat's name is the end of its address in the dashboard."
        links.link(tx, caller, slot.id, thread)
        return _status(tx, caller, slot)
    if command.name not in _ON_A_CHAT:
        return HELP
    slot = slots.linked_to(tx, thread.session)
    return _ON_A_CHAT[command.name](tx, caller, slot) if slot else NO_CHAT


def _stop(tx: Tx, caller: Caller, slot: Slot) -> str | None:
    chats.stop_slot(tx, caller, slot.id)
    return None if turns.open_in(tx, slot.id) else "Stopped. Nothing runs here until you write or send `!resume`."


def _resume(tx: Tx, caller: Caller, slot: Slot) -> None:
    chats.continue_slot_turn(tx, caller, slot.id, caller.name.partition(":")[0])


def _status(tx: Tx, caller: Caller, slot: Slot) -> str:
    summary = views.summaries(tx, "", "s.id = ?", slot.id)[0]
    text = f"**{wording.plain(slot.title or slot.name)}** (`{slot.name}`) {_STATES[summary.state]}"
    if summary.resume_at:
        text += f" in {max(summary.resume_at - tx.now, 0):.0f} s"
    return f"{text}. Queued messages: {summary.queue_depth}. Approval mode: `{summary.mode}`."


_ON_A_CHAT: dict[str, Callable[[Tx, Caller, Slot], str | None]] = {
    "stop": _stop,
    "resume": _resume,
    "status": _status,
    "unlink": lambda tx, caller, slot: links.unlink(tx, caller, slot.id),
}
