"""Messages that wait, on disk and in order, for their turn."""

import msgspec
from msgspec.structs import replace

from kirocrew.callers import Caller
from kirocrew.chat.events import MessageUnqueued, SlotChanged, WaitingChanged
from kirocrew.chat.model import Message, Mode, Slot, Terms
from kirocrew.chat.origins import Origin
from kirocrew.errors import ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx, to_json

MAX_DEPTH = 100
MAX_BYTES = 2_000_000  # Clients are sent the whole queue whenever it changes.


def depth(db: Db, slot_id: SlotId) -> int:
    return int(db.value("SELECT count(*) FROM queue WHERE slot_id = ?", slot_id))


def is_full(db: Db, slot_id: SlotId) -> bool:
    sql = "SELECT count(*) >= ? OR total(length(CAST(message AS BLOB))) >= ? FROM queue WHERE slot_id = ?"
    return bool(db.value(sql, MAX_DEPTH, MAX_BYTES, slot_id))


def waiting(db: Db, slot_id: SlotId, limit: int = MAX_DEPTH) -> dict[int, Message]:
    found = db.run("SELECT id, message FROM queue WHERE slot_id = ? ORDER BY id LIMIT ?", slot_id, limit)
    return {item_id: msgspec.json.decode(message, type=Message) for item_id, message in found}


def push(tx: Tx, slot_id: SlotId, message: Message) -> int:
    if is_full(tx, slot_id):
        raise ApiError(Code.QUEUE_FULL)
    return append(tx, slot_id, message)


def append(tx: Tx, slot_id: SlotId, message: Message) -> int:
    """Whether or not there is room, for a message that was accepted before."""
    _changed(tx, slot_id)
    return tx.insert("queue", slot_id=slot_id, message=to_json(message))


def pop(tx: Tx, slot_id: SlotId) -> Message | None:
    first = next(iter(waiting(tx, slot_id, limit=1)), None)
    return None if first is None else _take(tx, slot_id, first)


def edit(tx: Tx, slot: Slot, item_id: int, content: str, editor: Caller) -> None:
    """It becomes the editor's message, with the editor's rights. A job that sent it can no longer withdraw it."""
    old = _take(tx, slot.id, item_id)
    if len(content) > len(old.content) and is_full(tx, slot.id):
        raise ApiError(Code.QUEUE_FULL)
    if old.terms.job:
        tx.emit(MessageUnqueued(slot, old.terms.job))
    origin = Origin.PERSON if editor.is_person else Origin.PROGRAM
    meta = ({} if old.terms.job else old.meta) | {"sender": str(editor)}
    terms = Terms(mode=old.terms.mode and Mode.NORMAL)  # A grant was for the old words, and a restraint stays.
    message = replace(old, content=content, origin=origin, meta=meta, terms=terms)
    tx.insert("queue", id=item_id, slot_id=slot.id, message=to_json(message))


def remove(tx: Tx, slot: Slot, item_id: int) -> None:
    tx.emit(MessageUnqueued(slot, _take(tx, slot.id, item_id).terms.job))


def _take(tx: Tx, slot_id: SlotId, item_id: int) -> Message:
    message = tx.value("DELETE FROM queue WHERE id = ? AND slot_id = ? RETURNING message", item_id, slot_id)
    if message is None:
        raise ApiError(Code.QUEUE_ITEM_NOT_FOUND)
    _changed(tx, slot_id)
    return msgspec.json.decode(message, type=Message)


def _changed(tx: Tx, slot_id: SlotId) -> None:
    tx.touch(SlotChanged(slot_id))
    tx.touch(WaitingChanged(slot_id))
