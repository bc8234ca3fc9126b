"""Delivers a run's result to a chat as a note. What cannot be delivered waits, or the owner is told."""

from kirocrew.chat import notifications, slots
from kirocrew.dashboard import chat_handlers
from kirocrew.dashboard.chat_api.validators import MAX_NOTE, MAX_SOURCE
from kirocrew.errors import N_, ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.schedule import chats, history, jobs
from kirocrew.schedule.history import Delivery, Run
from kirocrew.schedule.jobs import Job
from kirocrew.store import Db, Tx
from kirocrew.text import clip

MAX_WAITING_PER_JOB = 50
MAX_IN_NOTIFICATION = 500

CHAT_GONE = N_("The chat for this job's results is closed or out of its reach. They are in the job's history.")
CHAT_BUSY = N_("The chat for this job's results has been busy for too long. The newest are in the job's history.")


def deliver(tx: Tx, job: Job, run: Run, slot_id: SlotId) -> None:
    waiting = tx.value("SELECT count(*) FROM cron_runs WHERE job_id = ? AND delivery = 'waiting'", job.id)
    history.update(tx, run.id, deliver_to=slot_id, delivery=Delivery.WAITING)
    if waiting >= MAX_WAITING_PER_JOB:
        _give_up(tx, job, run, CHAT_BUSY)
    deliver_waiting(tx, slot_id)


def any_waiting(db: Db, slot_id: SlotId) -> bool:
    return bool(db.value("SELECT 1 FROM cron_runs WHERE deliver_to = ? AND delivery = 'waiting' LIMIT 1", slot_id))


def deliver_waiting(tx: Tx, slot_id: SlotId) -> None:
    """Oldest first, until the chat holds as many notes as it takes during one turn."""
    while oldest := history.select(tx, "deliver_to = ? AND delivery = 'waiting' ORDER BY id LIMIT 1", slot_id):
        run = oldest[0]
        job = jobs.get(tx, run.job_id)
        if not chats.reachable(tx, job, slot_id):
            _give_up(tx, job, run, CHAT_GONE)
            continue
        note = chat_handlers.NoteRequest(_text(tx, job, run), f"cron: {job.name}"[:MAX_SOURCE])
        try:
            chat_handlers.post_note(tx, job.caller, slot_id, note)
        except ApiError as error:
            if error.code is not Code.DEFERRED_NOTES_FULL:
                raise
            return
        history.update(tx, run.id, delivery=Delivery.DELIVERED, output="" if _private(tx, run) else run.output)


def tell_owner(tx: Tx, job: Job, kind: str, body: str, detail: str = "") -> None:
    text = f"{body}\n{clip(detail, MAX_IN_NOTIFICATION)}".strip()
    notifications.notify(tx, kind, job.name, text, "cron", app=job.app, url=job.url)


def _text(db: Db, job: Job, run: Run) -> str:
    text = f"{history.explain(run.reason)} {run.detail}\n{run.output}" if run.reason else run.output
    if len(text) <= MAX_NOTE:
        return text
    slot = slots.find(db, run.slot_id) if run.slot_id else None
    rest = f"\nThe whole result is in {f'the chat {slot.name}' if slot else f'the history at {job.url}'}."
    return clip(text, MAX_NOTE - len(rest)) + rest


def _give_up(tx: Tx, job: Job, run: Run, why: str) -> None:
    output = "" if _private(tx, run) else run.output
    before = (
        "SELECT delivery FROM cron_runs WHERE job_id = ? AND id < ? AND delivery IS NOT NULL ORDER BY id DESC LIMIT 1"
    )
    if tx.value(before, job.id, run.id) != Delivery.UNDELIVERED:
        tell_owner(tx, job, "cron_undelivered", why, output)
    history.update(tx, run.id, delivery=Delivery.UNDELIVERED, output=output)


def _private(db: Db, run: Run) -> bool:
    return run.slot_id is not None and bool((slot := slots.find(db, run.slot_id)) is None or slot.private)
