"""The turn that answers a completion: in a temporary chat of its own, unless the request names one."""

import base64

from kirocrew.callers import GATEWAY, Caller
from kirocrew.chat import approvals, attachments, slots, turns
from kirocrew.chat.endings import Ending, Outcome
from kirocrew.chat.events import ApprovalAsked
from kirocrew.chat.model import MemoryMode, Slot, Terms
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership
from kirocrew.dashboard.chat_runner.frames import defuse, frame
from kirocrew.dashboard.routes.completions.wire import ChatMessage, CompletionRequest
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId, TurnId
from kirocrew.store import Tx

JOB = "completion"
MAX_CHARACTERS = 1_000_000

_INSTRUCTING = "system", "developer"
_CODES = {
    Ending.CONTEXT_OVERFLOW: Code.CONTEXT_LENGTH_EXCEEDED,
    Ending.USAGE_LIMIT: Code.INSUFFICIENT_QUOTA,
    Ending.SPEND_LIMIT: Code.INSUFFICIENT_QUOTA,
}
_NO_RETRY = {"X-Should-Retry": "false"}  # OpenAI's clients would send it again, and the tools would run again.


def begin(tx: Tx, caller: Caller, request: CompletionRequest) -> tuple[Slot, TurnId]:
    instructions = "\n\n".join(each.text for each in request.messages if each.role in _INSTRUCTING)
    said = [each for each in request.messages if each.role not in _INSTRUCTING]
    said = said[-1:] if request.slot else said
    if not said or said[-1].role != "user":
        raise ApiError(Code.INVALID_FIELD, "the last of `messages` must be the user's")
    if len(instructions) + sum(len(each.text) for each in said) > MAX_CHARACTERS:
        raise ApiError(Code.CONTEXT_LENGTH_EXCEEDED, f"at most {MAX_CHARACTERS:,} characters")
    if not said[-1].text.strip() and not _images(said[-1:]):
        raise ApiError(Code.EMPTY_CONTENT, "the last of `messages`")

    slot = _slot_for(tx, caller, request, defuse(instructions), slots.title_from(said[-1].text))
    files = [chats.attach_file(tx, caller, slot.id, "image", _decoded(url)).id for url in _images(said)]
    terms = Terms() if request.slot else Terms(job=JOB)
    sent = chats.send_to_slot(tx, caller, slot.id, _with_history(said), files, terms)
    if sent.turn is None:
        raise ApiError(Code.SLOT_RUNNING)
    return slot, sent.turn


def discard(tx: Tx, slot_id: SlotId) -> None:
    """Ends the turn if it still runs, and erases its temporary chat."""
    if (slot := slots.find(tx, slot_id)) and slot.closed_at is None:
        chats.close_slot(tx, GATEWAY, slot_id)


def reject_approval(tx: Tx, asked: ApprovalAsked) -> None:
    """The format has no way to ask, and no person is watching."""
    turn = turns.find(tx, asked.row.turn_id)
    if turn and turn.job == JOB:
        pending = approvals.Pending(asked.approval_id, asked.slot.id, turn.id, asked.row.id)
        approvals.resolve(tx, GATEWAY, pending, "rejected")


def failure(outcome: Outcome, asked_approval: bool) -> ApiError:
    """For a turn that did not complete, or completed without a word."""
    if outcome.ending is Ending.COMPLETED:
        hint = "a tool call needed an approval; name a chat in `slot` to answer those" if asked_approval else ""
        return ApiError(Code.EMPTY_REPLY, hint, headers=_NO_RETRY)
    cause = f"{outcome.ending}: {outcome}"
    return ApiError(_CODES.get(outcome.ending, Code.TURN_FAILED), cause, headers=_NO_RETRY)


def _slot_for(tx: Tx, caller: Caller, request: CompletionRequest, instructions: str, title: str) -> Slot:
    known = ownership.by_name_or_free(tx, caller, request.slot) if request.slot else None
    try:
        agent = chats.checked_agent(tx, request.model)
    except ApiError as unknown:
        raise ApiError(Code.MODEL_NOT_FOUND, unknown.detail) from None
    if known:
        chats.update_slot(tx, caller, known.id, chats.SlotEdit(agent=agent or None))
        return slots.get(tx, known.id)
    memory = MemoryMode.PERSISTENT if request.slot else MemoryMode.TEMPORARY
    slot = chats.create_slot(tx, caller, chats.NewSlot(request.slot, agent, title, memory))
    slots.update(tx, slot.id, instructions=instructions)
    return slot


def _with_history(said: list[ChatMessage]) -> str:
    """All of it, where a replay of rows would clip: the client has chosen what the agent is to know."""
    *earlier, last = said
    history = "\n\n".join(
        f"[{'Assistant' if each.role == 'assistant' else 'User'}]\n{defuse(each.text)}" for each in earlier if each.text
    )
    return f"{frame('earlier conversation', history)}\n\n{last.text}" if history else last.text


def _images(said: list[ChatMessage]) -> list[str]:
    urls = [part.image_url.url for each in said for part in each.parts if part.image_url]
    if len(urls) > attachments.MAX_PER_MESSAGE:
        raise ApiError(Code.UNSUPPORTED_PARAMETER, f"more than {attachments.MAX_PER_MESSAGE} images")
    return urls


def _decoded(url: str) -> bytes:
    head, _, data = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise ApiError(Code.UNSUPPORTED_PARAMETER, "image_url must be a data: URL in base64")
    try:
        return base64.b64decode(data)
    except ValueError as error:
        raise ApiError(Code.INVALID_FIELD, f"image_url: {error}") from None
