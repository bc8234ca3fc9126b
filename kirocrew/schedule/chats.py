"""The chats that a job works in."""

from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.ids import SlotId
from kirocrew.schedule import jobs
from kirocrew.schedule.jobs import Job
from kirocrew.store import Db, Tx


def reachable(db: Db, job: Job, slot_id: SlotId | None) -> Slot | None:
    """That chat, while it is open and the job may use it."""
    slot = slots.find(db, slot_id) if slot_id else None
    return slot if slot and slot.closed_at is None and job.caller.reaches(slot.id, slot.app, slot.session) else None


def own(tx: Tx, job: Job) -> Slot:
    """The job's own chat, made if there is none. That of an app's job is the app's, which a link would prevent."""
    if slot := reachable(tx, job, job.own_slot_id):
        return slot
    session = None if job.app else f"cron:{job.id}"
    name = slots.free_name(tx, f"cron-{job.id}")
    slot = slots.create(tx, name, agent=job.agent, folder=job.folder, app=job.app, session=session)
    slots.retitle(tx, slot, job.name)
    jobs.update(tx, job.id, own_slot_id=slot.id)
    return slot
