"""What happens in a chat, written to the outbox in the same transition."""

from kirocrew.channels import outbox, stops, threads, wording
from kirocrew.channels.catalog import PLATFORMS, notified_user, settings_of
from kirocrew.channels.threads import Thread
from kirocrew.chat import approvals, events, recall, rows, slots, turns
from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Kind, Role, Row, Slot
from kirocrew.chat.notifications import Notified
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Tx

RECAP_ROWS = 20
MAX_BACKLOG = 10  # Of messages. Past it, an app's notifications would hold up the owner's own conversation.

_SHOWN_IN_THREAD = frozenset({"approval", Kind.AUTO_RESUME_PAUSED, *Ending})
"""Kinds of notification that tell of a row, which a linked thread gets anyway."""


def attach(gateway: Gateway) -> None:
    react = gateway.events.react
    react(events.RowAdded, _row_added)
    react(events.RowChanged, _row_changed)
    react(events.TurnEnded, _turn_ended)
    react(events.ResumeDropped, _resume_dropped)
    react(events.ApprovalAsked, _approval_asked)
    react(events.ApprovalResolved, lambda tx, event: outbox.revise(tx, event.row.id, wording.approval(event.row)))
    react(events.SlotLinked, _linked)
    react(events.SlotStopped, stops.remember)
    react(events.SlotClosed, _closed)
    react(events.SlotErased, lambda tx, event: outbox.discard_slot(tx, event.slot.id))
    react(Notified, lambda tx, event: _notified(tx, event, gateway.url))


def _thread(tx: Tx, slot_id: SlotId) -> Thread | None:
    """Asked for every row of every chat, so with no platform on it costs no query."""
    channels = tx.settings.channels
    if (channels.slack.enabled or channels.discord.enabled) and (thread := threads.of_slot(tx, slot_id)):
        channel = settings_of(tx.settings, thread.platform)
        if channel.enabled and thread.user in (None, *channel.allowed_users):
            return thread
    return None


def _notified_threads(tx: Tx) -> list[Thread]:
    users = {platform: notified_user(settings_of(tx.settings, platform)) for platform in PLATFORMS}
    return [Thread.direct(platform, user) for platform, user in users.items() if user]


def _row_added(tx: Tx, event: events.RowAdded) -> None:
    if (thread := _thread(tx, event.slot.id)) and event.row.meta.get("thread") != thread.session:
        _mirror(tx, thread, event.row)


def _mirror(tx: Tx, thread: Thread, row: Row) -> None:
    if (text := wording.of_row(row)) is not None:
        outbox.add(tx, thread, text, row.slot_id, row_id=row.id, streaming=row.unfinished)


def _row_changed(tx: Tx, event: events.RowChanged) -> None:
    if event.just_finished and event.row.role == Role.ASSISTANT:
        outbox.finish_row(tx, event.row.id)


def _turn_ended(tx: Tx, event: events.TurnEnded) -> None:
    if event.resume_armed and (row_id := event.turn.error_row):
        outbox.revise(tx, row_id, wording.failure(rows.get(tx, row_id), resume_armed=True))


def _resume_dropped(tx: Tx, event: events.ResumeDropped) -> None:
    if (turn := turns.find(tx, event.turn_id)) and turn.error_row:
        outbox.revise(tx, turn.error_row, wording.failure(rows.get(tx, turn.error_row), resume_armed=False))


def _approval_asked(tx: Tx, event: events.ApprovalAsked) -> None:
    """It goes to the chat's thread or, on a platform where the chat has none, under its notification."""
    root = slots.root(tx, event.slot.id)
    thread = _thread(tx, root.id)
    if thread:
        _ask(tx, thread, root, event.row)
    for direct in _notified_threads(tx):
        if not root.private and not (thread and thread.platform == direct.platform):
            _ask(tx, direct, root, event.row)


def _ask(tx: Tx, thread: Thread, root: Slot, row: Row) -> None:
    outbox.add(tx, thread, wording.approval(row), root.id, row_id=row.id, approval_id=row.meta["approval_id"])


def _linked(tx: Tx, event: events.SlotLinked) -> None:
    slot = event.slot
    if old := Thread.of_session(slot.session):
        outbox.stop_streaming(tx, old)
        if settings_of(tx.settings, old.platform).enabled:
            name = wording.plain(slot.title or slot.name)
            outbox.add(tx, old, f"**{name}** is no longer linked here. `!link {slot.name}` brings it back.", slot.id)
    thread = _thread(tx, slot.id)
    if thread is None:
        return
    if recent := recall.recap(tx, slot.id, RECAP_ROWS):
        text = wording.recap(slot.title or slot.name, [row for row in recent if not row.unfinished])
        outbox.add(tx, thread, text, slot.id)
    if turn := turns.open_in(tx, slot.id):
        for row in rows.select(tx, "turn_id = ? AND unfinished AND role = 'assistant'", turn.id):
            _mirror(tx, thread, row)
    for approval in approvals.pending(tx, slot.id):
        _ask(tx, thread, slot, rows.get(tx, approval.row_id))


def _closed(tx: Tx, event: events.SlotClosed) -> None:
    if thread := _thread(tx, event.slot.id):
        outbox.add(tx, thread, "This chat was closed. Mention me, or write to me directly, to start another.")


def _notified(tx: Tx, event: Notified, dashboard_url: str) -> None:
    notice = event.notification
    for direct in _notified_threads(tx):
        slot = slots.named(tx, notice.slot) if notice.slot else None
        thread = Thread.of_session(slot.session if slot else None)
        if thread and thread.platform == direct.platform and notice.kind in _SHOWN_IN_THREAD:
            continue
        if notice.source == direct.platform and notice.kind.startswith("channel_"):
            continue  # News that a platform fails cannot go by that platform.
        if event.app and outbox.backlog(tx, direct) >= MAX_BACKLOG:
            outbox.add_once(tx, direct, f"More notifications from apps are at {dashboard_url}/notifications")
        else:
            outbox.add(tx, direct, wording.notification(notice, dashboard_url), slot.id if slot else None)
