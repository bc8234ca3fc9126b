"""Gives an imported chat the queue and the notes that waited in its file, each of them once."""

import hashlib
from collections import Counter

import msgspec

from kirocrew.archive.attaching import with_files
from kirocrew.archive.transcript_files import Transcript, WaitingNote
from kirocrew.chat import context, notes, queue
from kirocrew.chat.model import Kind, Message, Slot
from kirocrew.chat.origins import Origin
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx, to_json

NOTE_SEARCH_ROWS = 2000  # Notes wait near the end of a chat.


def expect(tx: Tx, slot_id: SlotId) -> None:
    """For a chat that has nothing yet. Any other keeps what waits in it as it is."""
    tx.run("INSERT OR IGNORE INTO imports (slot_id) VALUES (?)", slot_id)


def restore(tx: Tx, slot: Slot, transcript: Transcript) -> None:
    """The queue comes back paused."""
    stored = tx.value("SELECT restored FROM imports WHERE slot_id = ?", slot.id)
    if stored is None or slot.last_turn is not None or slot.session is not None:
        return
    before, in_file = Counter[str](msgspec.json.decode(stored)), Counter[str]()

    def is_new(*item: str) -> bool:
        digest = hashlib.blake2b(to_json(item).encode(), digest_size=8).hexdigest()
        in_file[digest] += 1
        return in_file[digest] > before[digest]

    for message in transcript.queue:
        if is_new(message.content):
            meta = with_files(tx, slot.id, {"sender": message.sender}, message.attachments)
            queue.append(tx, slot.id, Message(message.content, Origin.PERSON, meta=meta))
    if new := [note for note in transcript.notes if is_new(note.source, note.content)]:
        _restore_notes(tx, slot, new)
    tx.run("UPDATE imports SET restored = ? WHERE slot_id = ?", to_json([*(before | in_file).elements()]), slot.id)


def _restore_notes(tx: Tx, slot: Slot, new: list[WaitingNote]) -> None:
    """No turn runs here, so one that was held is shown."""
    shown = _rows_of_notes(tx, slot.id)
    for note in new:
        entry = context.Entry(note.content, note.source, None, note.expires_at if note.for_agent else tx.now)
        if note.held:
            notes.accept(tx, slot, entry)
        else:
            note_id = context.insert(tx, slot, entry, "shown" if note.id in shown else "none", "queued")
            tx.run("UPDATE notes SET row_id = ? WHERE id = ?", shown.get(note.id), note_id)


def _rows_of_notes(db: Db, slot_id: SlotId) -> dict[str, int]:
    """By their ids in the file. Each row must learn when the agent has had its note."""
    newest = "SELECT id FROM transcript WHERE slot_id = ? ORDER BY id DESC LIMIT ?"
    sql = f"SELECT json_extract(meta, '$.note'), id FROM transcript WHERE id IN ({newest}) AND kind = ? ORDER BY id"
    return dict(db.run(sql, slot_id, NOTE_SEARCH_ROWS, Kind.NOTE))
