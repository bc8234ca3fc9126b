"""The outbox: what each thread should show, written with its cause, and how much of it has been sent."""

import secrets

from kirocrew.channels.catalog import PLATFORMS
from kirocrew.channels.threads import Thread
from kirocrew.chat import notifications, slots
from kirocrew.errors import N_
from kirocrew.events import Event
from kirocrew.ids import RowId, SlotId
from kirocrew.store import Db, Record, Tx, columns

MAX_CHARACTERS = 100_000
GIVE_UP_SECONDS = 24 * 3600
UNDELIVERED = "channel_undelivered"
NOT_DELIVERED = N_("A message was not delivered. The dashboard has it.")

_BATCH = 20
_MESSAGE_CHARACTERS = 2000
_WAITING = "platform = ? AND thread = ? AND waiting_since IS NOT NULL"
_SETTLE = "UPDATE channel_outbox SET waiting_since = NULL, streaming = 0, text = ''"
_REVISE = "revision = revision + 1, waiting_since = coalesce(waiting_since, ?)"
_ROW_TEXT = f"coalesce((SELECT substr(content, 1, {MAX_CHARACTERS + 1}) FROM transcript WHERE id = row_id), '')"


class Waiting(Event, frozen=True):
    """The thread has something to be sent."""

    thread: Thread


class Entry(Record, frozen=True):
    """A text longer than `MAX_CHARACTERS` has been cut."""

    id: int
    slot_id: SlotId | None
    approval_id: str | None
    streaming: bool
    revision: int
    text: str


class Part(Record, frozen=True):
    number: int
    key: str
    digest: str
    buttons: bool
    sent_at: float
    message_id: str | None


def add(tx: Tx, thread: Thread, text: str, slot_id: SlotId | None = None, **fields: object) -> None:
    """`text` is Markdown."""
    tx.insert(
        "channel_outbox",
        platform=thread.platform,
        thread=thread.address,
        slot_id=slot_id,
        waiting_since=tx.now,
        at=tx.now,
        text=text[: MAX_CHARACTERS + 1],
        **fields,
    )
    tx.touch(Waiting(thread))


def add_once(tx: Tx, thread: Thread, text: str) -> None:
    """Unless the same text is waiting already."""
    if not tx.value(
        f"SELECT 1 FROM channel_outbox WHERE {_WAITING} AND text = ?", thread.platform, thread.address, text
    ):
        add(tx, thread, text)


def revise(tx: Tx, row_id: RowId, text: str) -> None:
    """Gives a new text, and no buttons, to whatever mirrors the row."""
    _update(tx, "text = ?, approval_id = NULL WHERE row_id = ?", text, row_id)


def finish_row(tx: Tx, row_id: RowId) -> None:
    _update(tx, f"text = {_ROW_TEXT}, streaming = 0 WHERE streaming AND row_id = ?", row_id)


def stop_streaming(tx: Tx, thread: Thread) -> None:
    """What its chat writes from now on is not for this thread."""
    _update(tx, f"text = {_ROW_TEXT}, streaming = 0 WHERE streaming AND {_WAITING}", thread.platform, thread.address)


def _update(tx: Tx, change: str, *values: object) -> None:
    sql = f"UPDATE channel_outbox SET {_REVISE}, {change} RETURNING platform, thread"
    for platform, address in tx.run(sql, tx.now, *values).fetchall():
        tx.touch(Waiting(Thread(platform, address)))


def discard_slot(tx: Tx, slot_id: SlotId) -> None:
    tx.run(f"{_SETTLE} WHERE waiting_since IS NOT NULL AND slot_id = ?", slot_id)


def discard_platform(tx: Tx, platform: str) -> None:
    unsettled = "(waiting_since IS NOT NULL OR approval_id IS NOT NULL)"
    tx.run(f"{_SETTLE}, row_id = NULL, approval_id = NULL WHERE {unsettled} AND platform = ?", platform)


def waiting_threads(db: Db, platform: str, before: float = float("inf")) -> list[Thread]:
    sql = "SELECT DISTINCT thread FROM channel_outbox WHERE platform = ? AND waiting_since < ?"
    return [Thread(platform, address) for address in db.column(sql, platform, before)]


def backlog(db: Db, thread: Thread) -> int:
    """About how many messages are still to be sent there."""
    sql = f"SELECT total(1 + length(text) / {_MESSAGE_CHARACTERS}) FROM channel_outbox WHERE {_WAITING}"
    return int(db.value(sql, thread.platform, thread.address))


def waiting(db: Db, thread: Thread) -> list[Entry]:
    """The oldest first. A reply streams from its stored text, so a thread never shows what a crash could undo."""
    return db.all(
        Entry,
        f"SELECT id, slot_id, approval_id, streaming, revision, iif(streaming, {_ROW_TEXT}, text)"
        f" FROM channel_outbox WHERE {_WAITING} ORDER BY id LIMIT {_BATCH}",
        *(thread.platform, thread.address),
    )


def parts(db: Db, entry: Entry) -> list[Part]:
    return db.all(Part, f"SELECT {columns(Part)} FROM channel_parts WHERE outbox_id = ? ORDER BY number", entry.id)


def is_accounted_for(db: Db, thread: Thread, message_id: str) -> bool:
    sql = "SELECT 1 FROM channel_parts JOIN channel_outbox ON id = outbox_id WHERE message_id = ? AND thread = ?"
    return bool(db.value(sql, message_id, thread.address))


def begin_send(tx: Tx, entry: Entry, number: int, digest: str, buttons: bool) -> str:
    """On disk before the send, so that whoever comes after a crash looks for the message. Returns its key."""
    return str(
        tx.value(
            "INSERT INTO channel_parts VALUES (?, ?, ?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE"
            " SET digest = excluded.digest, buttons = excluded.buttons, sent_at = excluded.sent_at RETURNING key",
            *(entry.id, number, secrets.token_hex(12), digest, buttons, tx.now),
        )
    )


def note_part(tx: Tx, /, entry: Entry, number: int, **fields: object) -> None:
    sql = f"UPDATE channel_parts SET {' = ?, '.join(fields)} = ? WHERE outbox_id = ? AND number = ?"
    tx.run(sql, *fields.values(), entry.id, number)


def delivered(tx: Tx, entry: Entry) -> None:
    """One that was revised meanwhile goes on waiting."""
    tx.run(f"{_SETTLE} WHERE id = ? AND revision = ?", entry.id, entry.revision)


def give_up(tx: Tx, thread: Thread, entry: Entry, reason: str) -> None:
    tx.run(f"{_SETTLE} WHERE id = ?", entry.id)
    _report(tx, thread, entry.slot_id, reason)


def give_up_overdue(tx: Tx, thread: Thread) -> None:
    sql = f"{_SETTLE} WHERE {_WAITING} AND waiting_since < ? RETURNING slot_id"
    for slot_id in set(tx.column(sql, thread.platform, thread.address, tx.now - GIVE_UP_SECONDS)):
        _report(tx, thread, slot_id, "it could not be reached for a day")


def _report(tx: Tx, thread: Thread, slot_id: SlotId | None, reason: str) -> None:
    """Once for each chat, until the owner has read it."""
    slot = None if slot_id is None else slots.find(tx, slot_id)
    if notifications.any_unread(tx, kind=UNDELIVERED, source=thread.platform, slot_id=slot and slot.id):
        return
    title = PLATFORMS[thread.platform].title
    body = f"{NOT_DELIVERED}\n{title}: {reason}"
    if slot:
        notifications.about(tx, slot, UNDELIVERED, body, source=thread.platform)
    else:
        notifications.notify(tx, UNDELIVERED, title, body, thread.platform)
