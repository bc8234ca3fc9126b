"""Keeps runs in step with their chats. Each reaction commits with the event that causes it."""

from kirocrew.chat import slots, turns
from kirocrew.chat.endings import CHOSEN, Ending
from kirocrew.chat.events import (
    MessageUnqueued,
    ResumeDropped,
    SlotClosed,
    SlotErased,
    SlotStopped,
    TurnEnded,
    TurnOpened,
)
from kirocrew.dashboard.chat_runner.boot import Booted
from kirocrew.events import Events
from kirocrew.ids import SlotId
from kirocrew.schedule import history, jobs, results, runs
from kirocrew.schedule.history import Reason, Status
from kirocrew.store import Tx


def register(events: Events) -> None:
    events.react(TurnOpened, _turn_opened)
    events.react(TurnEnded, _turn_ended)
    events.react(ResumeDropped, _resume_dropped)
    events.react(MessageUnqueued, _message_unqueued)
    events.react(SlotStopped, _slot_stopped)
    events.react(SlotClosed, _slot_closed)
    events.react(SlotErased, _slot_erased)
    events.react(Booted, _booted)


def follow_chat(tx: Tx, old: SlotId, new: SlotId) -> None:
    """For a chat that takes another's place, as a mate's does."""
    for column in "slot_id", "deliver_to", "proposed_in":
        tx.run(f"UPDATE cron_jobs SET {column} = ? WHERE {column} = ?", new, old)
    tx.run("UPDATE cron_runs SET deliver_to = ? WHERE deliver_to = ? AND delivery = 'waiting'", new, old)
    results.deliver_waiting(tx, new)


def _turn_opened(tx: Tx, event: TurnOpened) -> None:
    """A person's Resume takes up a run that had ended, too."""
    if run := history.tagged(tx, event.turn.job):
        history.update(tx, run.id, status=Status.RUNNING, reason="", detail="", ended_at=None)
        jobs.update(tx, run.job_id, last_status=Status.RUNNING)


def _turn_ended(tx: Tx, event: TurnEnded) -> None:
    run, outcome = history.tagged(tx, event.turn.job), event.outcome
    if run is None or event.resume_armed:
        return
    if outcome.ending is Ending.COMPLETED:
        runs.end(tx, run, Status.OK, output=turns.answer(tx, event.turn))
    else:
        runs.end(tx, run, Status.STOPPED if outcome.ending in CHOSEN else Status.ERROR, outcome.ending, outcome.detail)


def _resume_dropped(tx: Tx, event: ResumeDropped) -> None:
    turn, slot = turns.get(tx, event.turn_id), slots.get(tx, event.slot.id)
    if run := history.tagged(tx, turn.job):
        runs.end(tx, run, Status.STOPPED if slot.stopped or slot.closed_at else Status.ERROR, turn.ending or "")


def _message_unqueued(tx: Tx, event: MessageUnqueued) -> None:
    if (run := history.tagged(tx, event.job)) and run.ended_at is None:
        runs.end(tx, run, Status.SKIPPED, Reason.UNQUEUED)


def _slot_stopped(tx: Tx, event: SlotStopped) -> None:
    _withdraw_from(tx, event.slot.id, Reason.CHAT_STOPPED)


def _slot_closed(tx: Tx, event: SlotClosed) -> None:
    _withdraw_from(tx, event.slot.id, Reason.CHAT_GONE)
    if event.slot.stopped:  # A new chat of its own would not be stopped, and the job would start again unasked.
        for job in jobs.select(tx, "own_slot_id = ? AND slot_id IS NULL AND message != ''", event.slot.id):
            jobs.update(tx, job.id, enabled=False, owner_paused=True, next_run_at=None, stale_before=None)


def _slot_erased(tx: Tx, event: SlotErased) -> None:
    _withdraw_from(tx, event.slot.id, Reason.CHAT_GONE)  # A temporary chat is erased at boot without being closed.
    tx.run("DELETE FROM cron_jobs WHERE proposed_in = ? AND NOT approved", event.slot.id)
    tx.run(
        "UPDATE cron_runs SET output = '', detail = '', delivery = iif(delivery = 'waiting', 'undelivered', delivery)"
        " WHERE slot_id = ?",
        event.slot.id,
    )


def _booted(tx: Tx, event: Booted) -> None:
    for run in history.select(tx, "ended_at IS NULL AND slot_id IS NULL"):
        runs.end(tx, run, Status.ERROR, Reason.COMMAND_CUT)
    for slot_id in tx.column("SELECT DISTINCT deliver_to FROM cron_runs WHERE delivery = 'waiting'"):
        results.deliver_waiting(tx, slot_id)


def _withdraw_from(tx: Tx, slot_id: SlotId, reason: Reason) -> None:
    for run in history.select(tx, "slot_id = ? AND ended_at IS NULL", slot_id):
        runs.withdraw(tx, run, reason)
