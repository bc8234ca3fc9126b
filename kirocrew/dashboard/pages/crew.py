"""A chat's plan and sub-agents: their panels, the list of sub-agents, and what one of them did."""

from aiohttp import web

from kirocrew.callers import Caller
from kirocrew.chat import views
from kirocrew.chat.endings import WORDS
from kirocrew.chat.origins import Origin
from kirocrew.clock import iso
from kirocrew.crew import outline, plans, subagents
from kirocrew.dashboard.pages.shell import fragment, render
from kirocrew.dashboard.pages.transcript import entries
from kirocrew.dashboard.routes import spawn
from kirocrew.dashboard.serving.call import Call
from kirocrew.dashboard.serving.table import OWNER, route
from kirocrew.ids import SlotId
from kirocrew.store import Db

ENDED_IN_PANEL = 8


@route("GET", "/fragments/plan/{slot}", OWNER)
async def plan_panel(call: Call) -> web.Response:
    """The chat's plan. One that is over shows until the chat moves on to something else."""
    plan = plans.view(call.db, call.slot.id)
    over = plan and plan.state in (plans.State.COMPLETED, plans.State.CANCELLED)
    if over and call.db.value("SELECT origin FROM turns WHERE id = ?", call.slot.last_turn) != Origin.STAGE:
        plan = None
    at_work = "SELECT 1 FROM turns WHERE id = ? AND ending IS NULL AND job = ?"
    return await fragment(
        call,
        "crew/plan.html",
        plan=plan,
        key=call.slot.name,
        outline=outline.write(plan.stages) if plan else "",
        in_stage=bool(plan and call.db.value(at_work, call.slot.last_turn, plans.JOB + plan.id)),
        words=next((words for ending, words in WORDS.items() if plan and ending == plan.reason), None),
    )


@route("GET", "/fragments/sub-agents/{slot}", OWNER)
async def subagents_panel(call: Call) -> web.Response:
    """The chat's sub-agents that are at work, and the last to have ended since its latest message."""
    agents = await call.gateway.store.read(_current, call.caller, call.slot.id)
    return await fragment(call, "crew/subagents_panel.html", agents=agents, key=call.slot.name)


@route("GET", "/chat/{slot}/sub-agents", OWNER)
async def subagents_page(call: Call) -> web.Response:
    """All the sub-agents that a chat keeps."""
    gateway = call.gateway
    chat, feed_n = views.summary(call.db, gateway.default_agent, call.slot.id), gateway.feed.n
    agents = await gateway.store.read(spawn.previews, call.caller, call.slot.id)
    return await render(call, "crew/subagents.html", chat=chat, agents=agents, feed_n=feed_n)


@route("GET", "/sub-agents/{id}", OWNER)
async def subagent_page(call: Call) -> web.Response:
    """What a sub-agent said and did, as it happens."""
    gateway, agent = call.gateway, spawn.named(call)
    return await render(
        call,
        "crew/subagent.html",
        agent=subagents.view(call.db, agent),
        chat=views.summary(call.db, gateway.default_agent, agent.slot_id),
        window=entries.before(gateway, agent.slot_id),
        chat_of=agent.chat_id,
        at=0,
        seen=0,
    )


def _current(db: Db, caller: Caller, chat_id: SlotId) -> list[subagents.SubagentView]:
    sql = "SELECT opened_at FROM turns WHERE slot_id = ? AND origin != ? ORDER BY id DESC LIMIT 1"
    since = iso(db.value(sql, chat_id, Origin.STAGE) or 0)
    agents = spawn.previews(db, caller, chat_id)
    ended = [agent for agent in agents if agent.ended and agent.ended >= since][:ENDED_IN_PANEL]
    return sorted([agent for agent in agents if not agent.done] + ended, key=lambda agent: int(agent.id))
