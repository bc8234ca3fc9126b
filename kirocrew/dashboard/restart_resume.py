"""The boot pass and the error pass: they wait until an armed resume is due, then press Resume.

Imported only once `dashboard.resume_interrupted_turns` is on.
"""

import asyncio

from kirocrew.callers import GATEWAY
from kirocrew.chat import armed, budget, slots, turns
from kirocrew.chat.endings import resumes
from kirocrew.chat.events import ApprovalAsked, TurnEnded
from kirocrew.dashboard.chat_handlers import continue_slot_turn
from kirocrew.errors import ApiError, Code
from kirocrew.gateway import Gateway
from kirocrew.log import log
from kirocrew.store import Tx

LAPSE_SECONDS = 24 * 3600
LONGEST_SLEEP_SECONDS = 15  # Due times are by the wall clock, which a sleeping laptop moves and a timer does not see.


async def run(gateway: Gateway) -> None:
    news = asyncio.Event()
    with gateway.events.subscribed(lambda _: news.set(), TurnEnded, ApprovalAsked):
        if waiting := armed.soonest_first(gateway.db):
            for resume in waiting:
                if resume.due_at <= gateway.clock.now():
                    gateway.runner.warm(slots.get(gateway.db, resume.slot_id))
            await gateway.clock.sleep(gateway.settings.dashboard.resume_settle_seconds)
        while True:
            news.clear()
            await gateway.clock.wait(news, await _resume_what_is_due(gateway))


async def _resume_what_is_due(gateway: Gateway) -> float | None:
    """Returns how long to sleep."""
    for resume in armed.soonest_first(gateway.db):
        if (wait := resume.due_at - gateway.clock.now()) > 0:
            return min(wait, LONGEST_SLEEP_SECONDS)
        if turns.working(gateway.db) >= gateway.settings.agent.max_running:
            return LONGEST_SLEEP_SECONDS  # It stays armed and unspent, so another restart costs it nothing.
        try:
            await gateway.store.insist(resume_armed, resume)
        except Exception:  # noqa: BLE001 - one slot's failure must not end the pass
            log().exception("resume_failed", slot=resume.slot_id)
            await gateway.store.insist(armed.drop, slots.get(gateway.db, resume.slot_id), notify=True)
    return None


def resume_armed(tx: Tx, resume: armed.Armed) -> None:
    if armed.find(tx, resume.slot_id) != resume:
        return  # Somebody stopped, sent or resumed first.
    slot = slots.get(tx, resume.slot_id)
    cause = armed.cause(resume.ending)
    lapsed = cause == "error" and tx.now - resume.due_at > LAPSE_SECONDS
    if lapsed or not resumes(resume.ending, tx.settings.dashboard):
        armed.drop(tx, slot, notify=lapsed)
        return
    try:
        continue_slot_turn(tx, GATEWAY, slot.id, f"{cause}_resume", automatic=True)
    except ApiError as refusal:
        spent = refusal.code is Code.RESUME_BUDGET_SPENT
        armed.drop(tx, slot, notify=not spent)
        if spent:
            budget.announce_spent(tx, slot)
