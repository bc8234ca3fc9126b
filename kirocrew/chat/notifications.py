"""The notifications feed: what needs the owner, or what a program wants them to know."""

from msgspec import Struct

from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.clock import iso
from kirocrew.errors import N_
from kirocrew.events import Event
from kirocrew.redaction import redact
from kirocrew.store import Db, Tx

PRIVATE_TITLE = N_("A private chat")
MAX_LISTED = 200


class Notification(Struct, frozen=True):
    """`ts` is unique and serves as the id. `slot` and `url` lead to the chat that it is about, while that is open."""

    ts: str
    kind: str
    source: str
    title: str
    body: str
    acked: bool
    slot: str | None
    url: str | None


class Notified(Event, frozen=True):
    notification: Notification
    app: str | None


class NotificationsRead(Event, frozen=True):
    pass


def notify(
    tx: Tx,
    kind: str,
    title: str,
    body: str,
    source: str = "gateway",
    slot: Slot | None = None,
    app: str | None = None,
    url: str | None = None,
) -> Notification:
    """`url` is the page that it leads to, where that is not the chat's."""
    at = tx.now
    while tx.value("SELECT 1 FROM notifications WHERE ts = ?", iso(at)):
        at += 1e-6
    notification = _view(iso(at), kind, source, redact(title), redact(body), False, slot.name if slot else None, url)
    tx.insert(
        "notifications",
        ts=notification.ts,
        kind=str(kind),
        source=source,
        title=notification.title,
        body=notification.body,
        slot_id=slot.id if slot else None,
        app=app,
        url=url,
    )
    tx.emit(Notified(notification, app))
    return notification


def about(
    tx: Tx, slot: Slot, kind: str, body: str, detail: str = "", source: str = "gateway", url: str | None = None
) -> Notification:
    """One that names a chat and leads to it. `detail` is text from the chat, which a private one keeps to itself."""
    slot = slots.root(tx, slot.id)
    if slot.private:
        return notify(tx, kind, PRIVATE_TITLE, body, source, slot, url=url)
    return notify(tx, kind, slot.title or slot.name, f"{body}\n{detail}".strip(), source, slot, url=url)


def listed(db: Db, app: str | None) -> list[Notification]:
    """The newest first: all of them or, for an app, its own."""
    found = db.run(
        "SELECT ts, kind, source, n.title, body, acked, iif(closed_at IS NULL, name, NULL), url"
        " FROM notifications n LEFT JOIN slots ON slots.id = slot_id"
        " WHERE coalesce(n.app = ?, ? IS NULL) ORDER BY n.id DESC LIMIT ?",
        *(app, app, MAX_LISTED),
    )
    return [_view(*row) for row in found]


def unread(db: Db, app: str | None) -> int:
    return int(
        db.value("SELECT count(*) FROM notifications WHERE NOT acked AND coalesce(app = ?, ? IS NULL)", app, app)
    )


def any_unread(db: Db, **fields: object) -> bool:
    """For a fault that keeps coming back, where once is enough to say so."""
    same = "".join(f" AND {name} IS ?" for name in fields)
    return bool(db.value(f"SELECT 1 FROM notifications WHERE NOT acked{same} LIMIT 1", *fields.values()))


def acknowledge(tx: Tx, app: str | None, ts: str | None = None) -> int:
    """Marks one as read, or all. Returns how many there were."""
    which = "ts = ?" if ts is not None else "NOT acked AND ? IS NULL"
    tx.touch(NotificationsRead())
    sql = f"UPDATE notifications SET acked = 1 WHERE {which} AND coalesce(app = ?, ? IS NULL)"
    return tx.run(sql, ts, app, app).rowcount


def acknowledge_slot(tx: Tx, slot: Slot) -> None:
    if tx.run("UPDATE notifications SET acked = 1 WHERE slot_id = ? AND NOT acked", slot.id).rowcount:
        tx.touch(NotificationsRead())


def _view(
    ts: str, kind: str, source: str, title: str, body: str, acked: int, slot: str | None, url: str | None
) -> Notification:
    return Notification(ts, kind, source, title, body, bool(acked), slot, url or (slot and f"/chat/{slot}"))
