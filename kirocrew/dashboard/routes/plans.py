"""A chat's plan."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from kirocrew.callers import Caller
from kirocrew.chat import slots
from kirocrew.chat.model import Slot
from kirocrew.crew import planning, plans, sequence
from kirocrew.crew.planning import NewPlan, WhichPlan
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import APPS, OWNER, route
from kirocrew.gateway import Gateway
from kirocrew.ids import SlotId
from kirocrew.store import Db, Tx

R = TypeVar("R")


class ChatPlan(Struct):
    """A chat's latest plan, if it has one. The `plan` frame carries the same."""

    slot: str
    plan: plans.PlanView | None


def attach(gateway: Gateway) -> None:
    def changed(event: plans.PlanChanged) -> None:
        if slot := slots.find(gateway.db, event.slot_id):
            gateway.feed.add("plan", _plan(gateway.db, slot), slot.id)

    sequence.attach(gateway.events)
    gateway.events.subscribe(plans.PlanChanged, changed)


def _plan(db: Db, slot: Slot) -> ChatPlan:
    return ChatPlan(slot.name, plans.view(db, slot.id))


async def _act(call: Call, operation: Callable[[Tx, Caller, SlotId, R], None], request: R) -> ChatPlan:
    def act(tx: Tx, caller: Caller) -> ChatPlan:
        operation(tx, caller, call.slot.id, request)
        return _plan(tx, call.slot)

    return await call.run(act)


@route("GET", "/api/chat/slots/{slot}/plan", APPS)
async def read_plan(call: Call) -> ChatPlan:
    """The chat's latest plan, and how far it has come."""
    return _plan(call.db, call.slot)


@route("POST", "/api/chat/slots/{slot}/plan", APPS)
async def run_plan(call: Call, body: NewPlan) -> ChatPlan:
    """Starts a plan, in place of one that is proposed or over. In a busy chat it follows the turn in hand."""
    return await _act(call, planning.run_plan, body)


@route("POST", "/api/chat/slots/{slot}/plan/start", OWNER)
async def start_plan(call: Call, body: WhichPlan) -> ChatPlan:
    """Starts the plan that the agent proposed."""
    return await _act(call, planning.start_plan, body)


@route("POST", "/api/chat/slots/{slot}/plan/pause", APPS)
async def pause_plan(call: Call, body: WhichPlan) -> ChatPlan:
    """Lets the stage in hand finish, and starts no other."""
    return await _act(call, planning.pause_plan, body)


@route("POST", "/api/chat/slots/{slot}/plan/resume", APPS)
async def resume_plan(call: Call, body: WhichPlan) -> ChatPlan:
    """Goes on with a plan that is paused or timed out, from its first unfinished stage."""
    return await _act(call, planning.resume_plan, body)


@route("POST", "/api/chat/slots/{slot}/plan/cancel", APPS)
async def cancel_plan(call: Call, body: WhichPlan) -> ChatPlan:
    """Ends the plan and stops its stage, or discards a proposal."""
    return await _act(call, planning.cancel_plan, body)
