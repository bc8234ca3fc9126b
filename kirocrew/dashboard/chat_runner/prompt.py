"""Builds a turn's prompt from its id: the rows before its opening row, and the context that it claimed."""

import base64

from kirocrew.agents import acp
from kirocrew.chat import attachments, context, recall, rows, turns
from kirocrew.chat.model import Role, Row, Slot, Turn
from kirocrew.chat.origins import RIGHTS
from kirocrew.dashboard.chat_runner.frames import defuse, frame, history, quoted
from kirocrew.store import Db, to_json
from kirocrew.text import clip, clip_start

MAX_ANSWER_SO_FAR = 40_000
MAX_SUMMARISED_ANSWER = 2000
MAX_UNKNOWN_CALLS = 20
MAX_SKIPPED_SOURCES = 20

_RETRY = "[Continue — after a temporary failure]\nGo on from where you were cut off. Do not repeat finished work."


def opening(db: Db, slot: Slot, turn: Turn, takes_images: bool) -> list[acp.Content]:
    request = rows.get(db, turn.request_row)
    parts = [*_memory(db, slot, turn), *_context(db, turn)]
    files, images = _attachments(db, request, takes_images)
    if turn.opening_row == turn.request_row:
        parts += [*files, request.content]
    else:
        parts += [*files, *_work_so_far(db, turn, request), rows.get(db, turn.opening_row).content]
    return [acp.Content("text", "\n\n".join(parts)), *images]


def after_retry(db: Db, turn: Turn) -> list[acp.Content]:
    """For a turn that has output or a tool call behind it: its prompt again would do the work again."""
    return [acp.Content("text", "\n\n".join([*_work_so_far(db, turn, rows.get(db, turn.request_row)), _RETRY]))]


def _memory(db: Db, slot: Slot, turn: Turn) -> list[str]:
    """What the agent session has not seen: the whole replay for a new one, else only turns that never reached it."""
    new = slot.known_row == 0
    parts = [frame("standing instructions", slot.instructions)] if new and slot.instructions else []
    if slot.known_row < turn.request_row:
        with_injects = new and RIGHTS[turn.origin].claims_context
        parts += history(recall.replay(db, slot.id, turn.request_row, slot.known_row, with_injects=with_injects))
    return parts


def _context(db: Db, turn: Turn) -> list[str]:
    parts = [
        frame("background context", defuse(entry.content), f" from {quoted(entry.source)}")
        for entry in context.claimed(db, turn)
    ]
    if skipped := context.claimed_skips(db, turn.slot_id):
        sources = [f"{count} from {quoted(source)}" for source, count in skipped.items()]
        named = ", ".join(sources[:MAX_SKIPPED_SOURCES]) + (", and more" if sources[MAX_SKIPPED_SOURCES:] else "")
        notice = f"{sum(skipped.values())} more notes were skipped because the queue was full: {named}."
        parts.append(frame("skipped notes", f"{notice} The recall tool can read them."))
    return parts


def _attachments(db: Db, request: Row, takes_images: bool) -> tuple[list[str], list[acp.Content]]:
    texts, images = [], []
    for attachment in request.meta.get("attachments", ()):
        file = attachments.read(db, request.slot_id, attachment["id"])
        if file.mime != attachments.TEXT and takes_images:
            images.append(acp.Content("image", data=base64.b64encode(file.data).decode(), mime_type=file.mime))
        else:
            text = file.data.decode() if file.mime == attachments.TEXT else "An image, which you cannot be shown."
            texts.append(frame("attached file", defuse(text), f" {quoted(file.name)}"))
    return texts, images


def _work_so_far(db: Db, turn: Turn, request: Row) -> list[str]:
    """An agent's own log may lack the turn that was cut, so a continuation always carries it."""
    parts = [frame("original request", defuse(request.content))]
    if answer := turns.answer(db, turn):
        summary = recall.summary(db, turn.slot_id)
        limit = MAX_SUMMARISED_ANSWER if summary and summary.id > request.id else MAX_ANSWER_SO_FAR
        parts.append(frame("your answer so far", defuse(clip_start(answer, limit))))
    unknown = rows.select(
        db,
        "slot_id = ? AND id > ? AND role = ? AND (unfinished OR json_extract(meta, '$.status') = 'unknown')"
        " ORDER BY id DESC LIMIT ?",
        *(turn.slot_id, request.id, Role.TOOL, MAX_UNKNOWN_CALLS),
    )
    if unknown:
        calls = [f"- {row.content}: {clip(to_json(row.meta.get('input', '')), 1000)}" for row in unknown[::-1]]
        advice = "Each may or may not have taken effect. Check before you repeat it."
        parts.append(frame("tool calls with unknown outcome", defuse("\n".join([*calls, advice]))))
    return parts
