"""Operations on a chat's plan: write, propose, start, pause, resume and cancel."""

from collections.abc import Container
from typing import Annotated

from msgspec import Meta

from kirocrew import audit
from kirocrew.callers import Caller
from kirocrew.chat import armed, notifications, slots, turns
from kirocrew.chat.endings import Ending
from kirocrew.chat.model import Slot
from kirocrew.chat.origins import Origin
from kirocrew.crew import outline, plans, sequence
from kirocrew.crew.plans import Plan, State
from kirocrew.dashboard import chat_handlers as chats
from kirocrew.dashboard.chat_api import ownership, validators
from kirocrew.errors import N_, ApiError, Code
from kirocrew.ids import SlotId
from kirocrew.redaction import redact
from kirocrew.store import Tx, to_json

MAX_STAGES = 100
MAX_STAGE = 10_000

PROPOSED = N_("The agent proposes a plan. It waits for you to start it.")


class NewPlan(validators.Request):
    """`stages` says what to do in each, in order: a list, or a text with one stage a line."""

    stages: list[str] | str
    title: Annotated[str, Meta(max_length=200, description="What the plan is for, in a few words.")] = ""
    stage_minutes: Annotated[float, Meta(gt=0, le=1440, description="The time limit of each stage.")] | None = None

    def checked_stages(self) -> list[str]:
        stages = outline.parse(self.stages) if isinstance(self.stages, str) else self.stages
        if not 1 <= len(stages) <= MAX_STAGES:
            raise ApiError(Code.INVALID_FIELD, f"stages: from 1 to {MAX_STAGES}, not {len(stages)}")
        for number, stage in enumerate(stages, 1):
            validators.check_text({f"stage {number}": stage}, f"stage {number}", MAX_STAGE)
        return [stage.strip() for stage in stages]


class WhichPlan(validators.Request):
    """With `id`, it is refused if another plan has taken the place of the one that was read."""

    id: str = ""


def run_plan(tx: Tx, caller: Caller, slot_id: SlotId, request: NewPlan) -> None:
    """Writes a plan and starts it."""
    slot = ownership.by_id(tx, caller, slot_id)
    _set_going(tx, caller, slot, _write(tx, slot, request), "plan_started")


def propose_plan(tx: Tx, caller: Caller, slot_id: SlotId, request: NewPlan) -> None:
    slot = ownership.by_id(tx, caller, slot_id)
    plan = _write(tx, slot, NewPlan([*map(redact, request.checked_stages())], request.title, request.stage_minutes))
    audit.record(tx, "plan_proposed", caller, slot.name, plan=plan.id)
    notifications.about(tx, slot, "plan_proposed", PROPOSED, plan.title)


def start_plan(tx: Tx, caller: Caller, slot_id: SlotId, which: WhichPlan) -> None:
    slot, plan = _chosen(tx, caller, slot_id, which, {State.PROPOSED})
    if not caller.is_person:
        raise ApiError(Code.OWNER_ONLY)
    _set_going(tx, caller, slot, plan, "plan_started")


def resume_plan(tx: Tx, caller: Caller, slot_id: SlotId, which: WhichPlan) -> None:
    _set_going(tx, caller, *_chosen(tx, caller, slot_id, which, plans.HALTED), "plan_resumed")


def pause_plan(tx: Tx, caller: Caller, slot_id: SlotId, which: WhichPlan) -> None:
    """The stage in hand goes on to its end, but is not resumed automatically."""
    slot, plan = _chosen(tx, caller, slot_id, which, {State.RUNNING})
    plans.move(tx, plan, State.PAUSED, plans.ASKED)
    audit.record(tx, "plan_paused", caller, slot.name, plan=plan.id)
    if _has_the_chat(tx, plan):
        armed.drop(tx, slot, notify=False)


def cancel_plan(tx: Tx, caller: Caller, slot_id: SlotId, which: WhichPlan) -> None:
    """Discards a proposal, or ends a plan. If the chat's work in hand is the plan's, this is a Stop."""
    slot, plan = _chosen(tx, caller, slot_id, which, plans.UNDER_WAY | {State.PROPOSED})
    audit.record(tx, "plan_cancelled", caller, slot.name, plan=plan.id)
    if plan.state is State.PROPOSED:
        _forget(tx, slot)
        return
    at_work = chats.has_work_to_stop(tx, slot.id)
    its_own = (plan.state is State.RUNNING and plan.begun) or _has_the_chat(tx, plan)
    plans.move(tx, plan, State.CANCELLED, plans.ASKED)
    if at_work and its_own:
        chats.stop_slot(tx, caller, slot.id)


def _has_the_chat(tx: Tx, plan: Plan) -> bool:
    """Whether the chat's last turn is one of its stages, or a synthesis that came of one."""
    sql = "SELECT job = ? FROM turns WHERE slot_id = ? AND (job != '' OR origin != ?) ORDER BY id DESC LIMIT 1"
    return bool(tx.value(sql, plan.job, plan.slot_id, Origin.STAGE))


def _write(tx: Tx, slot: Slot, request: NewPlan) -> Plan:
    stages = request.checked_stages()
    if slot.parent_id:
        raise ApiError(Code.PLAN_IN_SUBAGENT)
    if (earlier := plans.find(tx, slot.id)) and earlier.state in plans.UNDER_WAY:
        raise ApiError(Code.PLAN_UNDER_WAY)
    _forget(tx, slot)
    tx.insert(
        "plans",
        slot_id=slot.id,
        title=" ".join(redact(request.title).split()) or slots.title_from(stages[0]),
        state=State.PROPOSED,
        total=len(stages),
        stage_minutes=request.stage_minutes,
        stages=to_json(stages),
    )
    plan = plans.find(tx, slot.id)
    assert plan
    return plan


def _forget(tx: Tx, slot: Slot) -> None:
    tx.run("DELETE FROM plans WHERE slot_id = ?", slot.id)
    tx.touch(plans.PlanChanged(slot.id))


def _chosen(tx: Tx, caller: Caller, slot_id: SlotId, which: WhichPlan, states: Container[State]) -> tuple[Slot, Plan]:
    slot = ownership.by_id(tx, caller, slot_id)
    plan = plans.find(tx, slot.id)
    if plan is None:
        raise ApiError(Code.PLAN_NOT_FOUND)
    if which.id not in ("", str(plan.id)):
        raise ApiError(Code.PLAN_REPLACED)
    if plan.state not in states:
        raise ApiError(Code.PLAN_WRONG_STATE, plan.state)
    return slot, plan


def _set_going(tx: Tx, caller: Caller, slot: Slot, plan: Plan, event: str) -> None:
    chats.admit_work(tx, caller, slot.id)
    armed.drop(tx, slot, notify=not caller.is_person)
    plans.move(tx, plan, State.RUNNING)
    audit.record(tx, event, caller, slot.name, plan=plan.id)
    if not slot.title:
        slots.retitle(tx, slot, plan.title)
    last = turns.find(tx, slot.last_turn)
    cut = last and last.ending not in (None, Ending.COMPLETED)
    if last and cut and (last.job == plan.job or last.request_row == plan.cut_request):
        chats.continue_slot_turn(tx, caller, slot.id, "plan")
    else:
        sequence.move_on(tx, slot.id)
