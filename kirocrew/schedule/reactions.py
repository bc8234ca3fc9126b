"""Keeps runs in step with their chats. Each reaction commits with the event that causes it."""

from kirocrew.chat import slots, turns
from kirocrew.chat.endings import CHOSEN, Ending
from kirocrew.chat.events import (
    MessageUnqueued,
    ResumeDropped,
    SlotClosed,
    SlotErased,
    SlotLinked,
    SlotStopped,
    TurnEnded,
    TurnOpened,
)
from kirocrew.crew import mates, subagents, synthesis
from kirocrew.dashboard.chat_runner.boot import Booted
from kirocrew.events import Events
from kirocrew.ids import SlotId
from kirocrew.schedule import chats, history, jobs, results, runs
from kirocrew.schedule.history import Reason, Run, Status
from kirocrew.store import Db, Tx


def register(events: Events) -> None:
    events.react(TurnOpened, _turn_opened)
    events.react(TurnEnded, _turn_ended)
    events.react(ResumeDropped, _resume_dropped)
    events.react(synthesis.Forgone, _synthesis_forgone)
    events.react(MessageUnqueued, _message_unqueued)
    events.react(SlotStopped, _slot_stopped)
    events.react(SlotLinked, _slot_linked)
    events.react(SlotClosed, _slot_closed)
    events.react(mates.ChatRenewed, _chat_renewed)
    events.react(SlotErased, _slot_erased)
    events.react(Booted, _booted)


def _chat_renewed(tx: Tx, event: mates.ChatRenewed) -> None:
    old, new = event.old, event.new
    for column in "slot_id", "deliver_to", "proposed_in":
        tx.run(f"UPDATE cron_jobs SET {column} = ? WHERE {column} = ?", new, old)
    tx.run("UPDATE cron_runs SET deliver_to = ? WHERE deliver_to = ? AND delivery = 'waiting'", new, old)
    results.deliver_waiting(tx, new)


def _turn_opened(tx: Tx, event: TurnOpened) -> None:
    """A person's Resume takes up a run that had ended, too."""
    for run in history.tagged(tx, event.turn.job):
        history.update(tx, run.id, status=Status.RUNNING, reason="", detail="", ended_at=None)
        jobs.update(tx, run.job_id, last_status=Status.RUNNING)


def _turn_ended(tx: Tx, event: TurnEnded) -> None:
    turn, outcome = event.turn, event.outcome
    if event.resume_armed:
        return
    for run in _unended(tx, turn.job):
        if outcome.ending is not Ending.COMPLETED:
            status = Status.STOPPED if outcome.ending in CHOSEN else Status.ERROR
            runs.end(tx, run, status, outcome.ending, outcome.detail)
        elif run.tag not in subagents.runs_waiting_after(tx, turn):
            runs.end(tx, run, Status.OK, output=turns.answer(tx, turn))


def _resume_dropped(tx: Tx, event: ResumeDropped) -> None:
    turn, slot = turns.get(tx, event.turn_id), slots.get(tx, event.slot.id)
    for run in _unended(tx, turn.job):
        runs.end(tx, run, Status.STOPPED if slot.stopped or slot.closed_at else Status.ERROR, turn.ending or "")


def _synthesis_forgone(tx: Tx, event: synthesis.Forgone) -> None:
    for run in _unended(tx, event.job):
        runs.end(tx, run, Status.ERROR, Reason.NO_SYNTHESIS)


def _message_unqueued(tx: Tx, event: MessageUnqueued) -> None:
    for run in _unended(tx, event.job):
        runs.end(tx, run, Status.SKIPPED, Reason.UNQUEUED)


def _slot_stopped(tx: Tx, event: SlotStopped) -> None:
    _end_between_turns(tx, event.slot.id, Reason.CHAT_STOPPED, Ending.STOPPED)


def _slot_linked(tx: Tx, event: SlotLinked) -> None:
    """An app that loses a chat starts no more turns there."""
    for run in _unended_in(tx, event.slot.id):
        if not chats.reachable(tx, jobs.get(tx, run.job_id), run.slot_id):
            runs.withdraw(tx, run, Reason.CHAT_GONE)


def _slot_closed(tx: Tx, event: SlotClosed) -> None:
    _end_between_turns(tx, event.slot.id, Reason.CHAT_GONE, Ending.CHAT_CLOSED)
    if event.slot.stopped:  # A new chat of its own would not be stopped, and the job would start again unasked.
        for job in jobs.select(tx, "own_slot_id = ? AND slot_id IS NULL AND message != ''", event.slot.id):
            jobs.update(tx, job.id, enabled=False, owner_paused=True, next_run_at=None, stale_before=None)


def _slot_erased(tx: Tx, event: SlotErased) -> None:
    # A temporary chat is erased at boot without being closed.
    _end_between_turns(tx, event.slot.id, Reason.CHAT_GONE, Ending.CHAT_CLOSED)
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


def _end_between_turns(tx: Tx, slot_id: SlotId, if_queued: Reason, if_waiting: Ending) -> None:
    """Ends the runs in the chat's queue, and those that wait for their sub-agents. The others end with their turn."""
    for run in _unended_in(tx, slot_id):
        if run.status is Status.QUEUED:
            runs.withdraw(tx, run, if_queued)
        elif not runs.has_the_turn(tx, run):
            runs.end(tx, run, Status.STOPPED, if_waiting)


def _unended(db: Db, job: str) -> list[Run]:
    return [run for run in history.tagged(db, job) if run.ended_at is None]


def _unended_in(db: Db, slot_id: SlotId) -> list[Run]:
    return history.select(db, "slot_id = ? AND ended_at IS NULL", slot_id)
