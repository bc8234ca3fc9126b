"""The boot pass and the error pass: they wait until an armed resume is due, then press Resume.

Imported only once `dashboard.resume_interrupted_turns` is on.
"""

import asyncio

from kirocrew.callers import GATEWAY
from kirocrew.chat import armed, budget, slots, turns
from kirocrew.chat.endings import resumes
from kirocrew.chat.events import ApprovalAsked, SlotClosed, TurnEnded
from kirocrew.dashboard.chat_handlers import continue_slot_turn
from kirocrew.errors import ApiError
from kirocrew.gateway import Gateway
from kirocrew.log import log
from kirocrew.store import Tx

LAPSE_SECONDS = 24 * 3600
SHORTEST_SLEEP_SECONDS = 0.1  # A resume that is held stays due, and is asked about again this often.
LONGEST_SLEEP_SECONDS = 15  # Due times are by the wall clock, which a sleeping laptop moves and a timer does not see.


async def run(gateway: Gateway) -> None:
    news = asyncio.Event()

    async def settings_changed() -> None:
        news.set()

    gateway.config.watchers.append(settings_changed)
    with gateway.events.subscribed(lambda _: news.set(), TurnEnded, ApprovalAsked, SlotClosed):
        if gateway.db.value("SELECT 1 FROM armed_resumes LIMIT 1"):
            for resume in armed.due(gateway.db, gateway.clock.now())[: gateway.settings.agent.max_running]:
                gateway.runner.warm(resume.slot_id)
            await gateway.clock.sleep(gateway.settings.dashboard.resume_settle_seconds)
        while True:
            news.clear()
            await gateway.clock.wait(news, await resume_what_is_due(gateway))


async def resume_what_is_due(gateway: Gateway) -> float | None:
    """One pass. Returns how long to sleep before the next, unless there is news."""
    for resume in armed.due(gateway.db, gateway.clock.now()):
        if turns.working(gateway.db) >= gateway.settings.agent.max_running:
            return LONGEST_SLEEP_SECONDS  # It stays armed and unspent, so another restart costs it nothing.
        if gateway.runner.is_held(resume.slot_id):
            continue
        try:
            await gateway.store.insist(resume_armed, resume)
        except ApiError:
            await gateway.store.insist(_give_up, resume)
        except Exception:  # noqa: BLE001 - one slot's failure must not end the pass
            log().exception("resume_failed", slot=resume.slot_id)
            await gateway.store.insist(_give_up, resume)
    due_at = armed.next_due_at(gateway.db)
    return (
        None
        if due_at is None
        else min(max(due_at - gateway.clock.now(), SHORTEST_SLEEP_SECONDS), LONGEST_SLEEP_SECONDS)
    )


def resume_armed(tx: Tx, resume: armed.Armed) -> None:
    """A refusal undoes all of it, so it writes no row and costs no budget."""
    if armed.find(tx, resume.slot_id) != resume:
        return  # Somebody stopped, sent or resumed first.
    slot = slots.get(tx, resume.slot_id)
    cause = armed.cause(resume.ending)
    if not resumes(resume.ending, tx.settings.dashboard):
        armed.drop(tx, slot, notify=False)
    elif cause == "error" and tx.now - resume.due_at > LAPSE_SECONDS:
        armed.drop(tx, slot, notify=True)
    elif budget.next_attempt(tx, slot.id) is None:
        armed.drop(tx, slot, notify=False)
        budget.announce_spent(tx, slot)
    else:
        continue_slot_turn(tx, GATEWAY, slot.id, f"{cause}_resume", automatic=True)


def _give_up(tx: Tx, resume: armed.Armed) -> None:
    if armed.find(tx, resume.slot_id) == resume:
        armed.drop(tx, slots.get(tx, resume.slot_id), notify=True)
