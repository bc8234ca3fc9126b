"""Puts a transcript's rows into a chat, a piece at a time, leaving out those that it already has."""

import asyncio
import contextlib
import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from kirocrew import audit
from kirocrew.archive import waiting
from kirocrew.archive.attaching import with_files
from kirocrew.archive.chat_files import key_of
from kirocrew.archive.transcript_files import Entry, Problem, Transcript
from kirocrew.callers import Caller
from kirocrew.chat import context, rows, slots, turns
from kirocrew.chat.model import Role, Slot
from kirocrew.clock import iso
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx, to_json

PIECE_ROWS = 500
PIECE_BYTES = 1_000_000
SAME_UNDATED_CHAT = 0.9


class Imported(Struct):
    """`key` is null for files that hold no chat. `problems` names the first 100 of the `unreadable` lines."""

    key: str | None
    added: int
    already_there: int
    unreadable: int
    problems: list[Problem]


async def import_chat(gateway: Gateway, caller: Caller, paths: list[Path]) -> Imported:
    """Safe to repeat, also after a crash half-way."""
    transcript = await asyncio.to_thread(Transcript, paths)
    key, entries = slots.key_for(key_of(paths[-1]))[: slots.MAX_NAME], transcript.entries()
    piece = await asyncio.to_thread(_piece, entries)
    result = Imported(None, 0, 0, 0, transcript.problems)
    if piece or transcript.created_at is not None:
        slot_id, there = await gateway.store.read(_same_chat, key, transcript, piece)
        slot = await gateway.run(_open, caller, slot_id, key, transcript, piece)
        result.key = slot.name
        only_imported = slot.last_turn is None  # A chat with turns has its own ends of what was unfinished or waited.
        while True:
            fresh = [entry for entry in piece if not _take(there, entry) and (only_imported or not entry.unfinished)]
            result.added += len(fresh)
            result.already_there += len(piece) - len(fresh)
            if not (piece := await asyncio.to_thread(_piece, entries)):
                break
            if fresh:
                await gateway.run(_append, slot.id, fresh)
        # With rows that the file lacks, other than its own held notes, the chat is further on than the file.
        if there.total() <= sum(note.held for note in transcript.notes):
            await gateway.run(_finish, slot.id, fresh, transcript)
        elif fresh:
            await gateway.run(_append, slot.id, fresh)
    result.unreadable = transcript.unreadable
    return result


def _piece(entries: Iterator[Entry]) -> list[Entry]:
    piece, size = [], 0
    for entry in itertools.islice(entries, PIECE_ROWS):
        piece.append(entry)
        size += entry.size
        if size > PIECE_BYTES:
            break
    return piece


def _mark(role: str, at: float, content: str) -> int:
    return hash((role, iso(at), content))


def _take(there: Counter[int], entry: Entry) -> bool:
    """Rows are counted, since a chat may hold the same words twice with the same time."""
    if not there or not there[mark := _mark(entry.role, entry.at, entry.content)]:
        return False
    there[mark] -= 1
    return True


def _same_chat(db: Db, key: str, transcript: Transcript, first: list[Entry]) -> tuple[SlotId | None, Counter[int]]:
    """The slot that these files came from or went into, and its rows. Another chat may have the same name."""
    marks = {_mark(entry.role, entry.at, entry.content) for entry in first}
    dated = any(entry.at for entry in first)
    stem = key[: slots.MAX_NAME - 9]  # As `slots.free_name` renames it.
    candidates = db.run(
        "SELECT id, created_at, closed_at IS NULL AND name = ? AND app IS NULL AND memory_mode = ? FROM slots"
        " WHERE (name IN (?, ?) OR (name BETWEEN ? AND ? AND name GLOB ?)) AND +parent_id IS NULL AND NOT erased",
        *(key, transcript.metadata.memory_mode, key, transcript.metadata.key),
        *(f"{stem}-0", f"{stem}-g", f"{stem}-{'[0-9a-f]' * 8}"),
    ).fetchall()
    empty = None
    for slot_id, created_at, is_free_to_fill in candidates:
        there = Counter(
            _mark(*row) for row in db.run("SELECT role, at, content FROM transcript WHERE slot_id = ?", slot_id)
        )
        same_age = transcript.created_at is not None and iso(created_at) == iso(transcript.created_at)
        # Without times, two chats can share a "hi", so nearly all rows of the shorter must be the same.
        needed = 1 if dated else max(SAME_UNDATED_CHAT * min(len(marks), len(there)), 1)
        if len(marks & there.keys()) >= needed or (same_age and not (marks and there)):
            return slot_id, there
        if is_free_to_fill and not there:
            empty = slot_id
    return empty, Counter()


def _open(tx: Tx, caller: Caller, slot_id: SlotId | None, key: str, transcript: Transcript, first: list[Entry]) -> Slot:
    about = transcript.metadata
    if slot_id is not None and (slot := slots.find(tx, slot_id)):
        if not tx.value("SELECT row_count FROM slots WHERE id = ?", slot_id) and not context.waiting(tx, slot_id):
            waiting.expect(tx, slot_id)
        if about.sealed:
            tx.update("slots", slot_id, sealed=True)
        return chats.reopen_slot(tx, caller, slot_id) if slot.closed_at is not None and not about.closed else slot
    # A file must not choose a folder, or name an agent, that this gateway could not use.
    agent = folder = ""
    with contextlib.suppress(ApiError):
        agent = chats.checked_agent(tx, about.agent)
    with contextlib.suppress(ApiError):
        folder = chats.checked_folder(tx, caller, about.folder)
    created_at = transcript.created_at or (first and first[0].at) or tx.now
    request = next((entry.content for entry in first if entry.role == Role.USER), "")
    slot = slots.create(
        tx,
        slots.free_name(tx, key) if slots.named(tx, key) else key,
        agent=agent,
        folder=folder,
        memory_mode=about.memory_mode,
        pinned=about.pinned,
        sealed=about.sealed,
        created_at=created_at,
        active_at=min(created_at, tx.now),
    )
    slots.retitle(tx, slot, about.title[:200].strip() or slots.title_from(request))
    waiting.expect(tx, slot.id)
    audit.record(tx, "import", caller, slot.name)
    return slot


def _append(tx: Tx, slot_id: SlotId, entries: list[Entry]) -> None:
    """With no event for each row and no turn: an import is no news to a channel, and has nothing to resume."""
    if slots.find(tx, slot_id) is None:
        raise ApiError(Code.SLOT_NOT_FOUND)
    if turns.open_in(tx, slot_id):
        raise ApiError(Code.SLOT_RUNNING)
    tx.connection.executemany(
        "INSERT INTO transcript (slot_id, role, kind, at, meta, content) VALUES (?, ?, ?, ?, ?, ?)",
        [
            (slot_id, e.role, e.kind, e.at, to_json(with_files(tx, slot_id, e.meta, e.files)), e.content)
            for e in entries
        ],
    )
    said = [entry.content for entry in entries if entry.role in (Role.USER, Role.ASSISTANT) and entry.content]
    tx.run(
        "UPDATE slots SET row_count = row_count + ?, last_row = last_insert_rowid(), read_row = last_insert_rowid(),"
        " active_at = max(active_at, ?), last_message = coalesce(?, last_message) WHERE id = ?",
        *(len(entries), min(entries[-1].at, tx.now), said[-1][: rows.PREVIEW] if said else None, slot_id),
    )
    slots.forget_agent_session(tx, slot_id)


def _finish(tx: Tx, slot_id: SlotId, last: list[Entry], transcript: Transcript) -> None:
    if last:
        _append(tx, slot_id, last)
    if slot := slots.find(tx, slot_id):
        waiting.restore(tx, slot, transcript)
